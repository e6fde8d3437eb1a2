package ownership

import (
	"testing"
	"time"
)

func TestJudge(t *testing.T) {
	mine := Fence{2, 5, "a", "boot"}
	for current, want := range map[Fence]Verdict{
		mine:                 Held,
		{2, 6, "", ""}:       Superseded,
		{2, 7, "b", "other"}: Superseded,
		{3, 1, "a", "boot"}:  Superseded,
		{2, 5, "", ""}:       Superseded,
		{2, 5, "b", "other"}: ForeignOwner,
		{2, 5, "a", "other"}: ForeignOwner,
		{1, 9, "b", "other"}: ForeignOwner,
	} {
		if got := mine.Judge(current); got != want {
			t.Errorf("against %v: %s, want %s", current, got, want)
		}
	}
	if (Fence{}).Judge(Fence{}) == Held {
		t.Error("no fence at all is held")
	}
}

func TestStandoffNeedsFourAnswersOverFortyFiveMinutes(t *testing.T) {
	var s Standoff
	for range 3 {
		s = s.Observe(Unverifiable, noon)
	}
	late := noon.Add(45 * time.Minute)
	if s.Raised(late) {
		t.Error("raised after three answers")
	}
	if s = s.Observe(Unverifiable, late); s.Raised(late.Add(-time.Second)) || !s.Raised(late) {
		t.Error("not raised at exactly 45 minutes")
	}
	for _, v := range []Verdict{Superseded, ForeignOwner, Held} {
		if s.Observe(v, late) != (Standoff{}) {
			t.Errorf("%s does not clear the count", v)
		}
	}
}
