package alerts

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"muster/config"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

type shelf map[board.Key]*board.Ticket

func (s shelf) Lookup(key board.Key) *board.Ticket { return s[key] }
func (shelf) Project(string) *project.Project      { return nil }
func (s shelf) Status(key board.Key) board.Status  { return s[key].Status }

// watch returns the tiers that are raised for a ticket, by the minute, over three days.
func watch(t *testing.T, tickets shelf, standing map[string]ledger.Alert) (minutes []int) {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	settings, err := config.Load(t.TempDir(), flags)
	if err != nil {
		t.Fatal(err)
	}
	for minute := range 3 * 1440 {
		waits, _ := Waits(slices.Values([]*board.Ticket{tickets[1]}), tickets, settings.Waits, noon.Add(time.Duration(minute)*time.Minute))
		for _, step := range Plan(waits, standing) {
			if delete(standing, string(step.Key())); step.Wait != nil {
				standing[string(step.Key())], minutes = step.Alert, append(minutes, minute)
			}
		}
	}
	return minutes
}

func TestEachWaitIsToldOnceAtEachOfItsLimits(t *testing.T) {
	asks := func(kind board.CommentKind) board.Talk {
		return board.Talk{Asks: []board.Ask{{Kind: kind, Topic: "E1", At: noon}}}
	}
	approval := &board.Delivery{Inferred: true, Conclusion: board.ApproveLine}
	for name, c := range map[string]struct {
		ticket board.Ticket
		want   []int
	}{
		"blocked on a person":    {board.Ticket{Status: board.Blocked}, []int{120, 1440}},
		"confirmation requested": {board.Ticket{Status: board.Todo, Talk: asks(board.ConfirmRequest)}, []int{240, 1440}},
		"defect noted":           {board.Ticket{Status: board.Done, Talk: asks(board.Defect)}, []int{1440, 2880}},
		"no open review":         {board.Ticket{Status: board.InReview, Delivery: approval, ReviewKey: 2, Mode: board.Human}, []int{1440, 2880}},
		"no heartbeat":           {board.Ticket{Status: board.InProgress, Heartbeat: noon}, []int{30, 360}},
		"question unanswered":    {board.Ticket{Status: board.Awaiting, Talk: asks(board.Question)}, []int{60, 1440}},
		"review not delivered":   {board.Ticket{Status: board.Todo, Audit: &board.Audit{Of: 3}, Run: "check"}, []int{60, 360}},
		"a hold":                 {board.Ticket{Status: board.Blocked, Block: &board.Block{Hold: true}}, []int{0, 1440}},
		"waiting for a slot":     {board.Ticket{Status: board.Todo, Run: "make"}, nil},
	} {
		c.ticket.Key, c.ticket.Since, c.ticket.Created = 1, noon, noon
		tickets := shelf{1: &c.ticket, 2: {Key: 2, Status: board.Done, Since: noon, Audit: &board.Audit{Of: 1}, Delivery: approval}, 3: {Key: 3, Status: board.InReview}}
		standing := map[string]ledger.Alert{}
		if got := watch(t, tickets, standing); !slices.Equal(got, c.want) {
			t.Errorf("%s: told at %v minutes, want %v", name, got, c.want)
		}
		if got := watch(t, tickets, standing); got != nil { // as by another host, whose clock or limits differ
			t.Errorf("%s: told again at %v", name, got)
		}
		if watch(t, shelf{1: {Key: 1, Status: board.Done}}, standing); len(standing) > 0 {
			t.Errorf("%s: the alert outlives its state", name)
		}
	}
}

func TestAStormIsOneShortMessage(t *testing.T) {
	m := compose(slices.Repeat([]ledger.Alert{{Ticket: 1, Title: "two\nlines", Message: "x\ny"}}, maxBatch), "fleet")
	if lines := strings.Split(m.Text, "\n"); len(lines) != maxLines+1 || len(m.Alerts) != maxBatch || !strings.Contains(lines[maxLines], "190 more") {
		t.Errorf("got %s", m.Text)
	}
}
