package recovery

import (
	"errors"
	"testing"
	"time"

	"muster/ownership"
)

func TestOnlyTheAnswerToANewChallengeProvesATwin(t *testing.T) {
	var tenure Tenure
	now, last := time.Now(), &ownership.Host{Name: "a", Phase: ownership.Up, Boot: "old", Challenges: 1, Grace: time.Minute}
	if due, err := tenure.Outwait(last, now, now); len(due) > 0 || err != nil {
		t.Fatalf("under a challenge: %v, %v", due, err)
	}
	last.Answers = 1
	if due, err := tenure.Outwait(last, now, now); len(due) != 1 || due[0].Kind != Challenge || err != nil {
		t.Fatalf("after a late answer: %v, %v", due, err)
	}
	last.Challenges, last.Answers = 2, 2
	if _, err := tenure.Outwait(last, now, now); !errors.Is(err, ErrTwin) {
		t.Errorf("after a fresh answer: %v", err)
	}
}
