package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

// rejectsOnce is a reviewer that rejects the first round and approves the second.
const rejectsOnce = `echo noise >&2; if [ "$MUSTER_REVIEW_ROUND" = 1 ]; then printf 'VERDICT: REJECT\n1. Fix %s\n' "$MUSTER_REVIEW_OF"; else echo 'VERDICT: APPROVE'; fi`

func (h *host) as(r wire.TokenRequest) *client.Client {
	h.f.Helper()
	token, err := h.API.Token(h.f.ctx(), r)
	h.f.must(err)
	return h.API.As(token.Token)
}

func (h *host) change(verb client.Verb, key string, request wire.Change) {
	h.f.Helper()
	_, err := h.API.Change(h.f.ctx(), verb, key, request)
	h.f.must(err)
}

func story(t wire.Ticket) string {
	var names []string
	for _, e := range t.History {
		names = append(names, strings.TrimPrefix(e.Name, "ticket."))
	}
	return strings.Join(names, " ")
}

func TestWorkIsRejectedReworkedApprovedAndClosed(t *testing.T) {
	f := newFleet(t, 3)
	a := f.host("a")
	key := a.add(board.Draft{Run: `test "$MUSTER_ROUND" = 1 || test "$MUSTER_FINDINGS" = "1. Fix T-1"`, Review: rejectsOnce})
	a.awaitAll()
	got := f.host("c").awaitTicket(key, board.Done)
	if want := "created claimed delivered reviewing rejected returned edited claimed delivered reviewing approved done"; story(got) != want {
		t.Fatalf("the history is: %s", story(got))
	}
	if !slices.Equal(got.Accept, []string{"Fix T-1"}) || len(got.Reports) != 2 {
		t.Errorf("the baseline is %q, with %d reports", got.Accept, len(got.Reports))
	}
	for i, key := range []string{"T-2", "T-3"} {
		if review := a.ticket(key); review.Status != board.Done || review.Runs[0].Host == got.Runs[i].Host {
			t.Errorf("%s is %s, and ran on %s as the work did", key, review.Status, review.Runs[0].Host)
		}
	}
}

// Each kill is timed by an event of the workflow, and falls on a host that has just taken
// part in it. With many tickets under way, it finds others at every point of their outcomes.
func TestKillingOwnersInTheMiddleOfOutcomes(t *testing.T) {
	const wave = 20
	f := newFleet(t, 3, "--restore-hold", "0s", "--slots", "4")
	triggers := []board.EventName{board.TicketDelivered, board.TicketReviewing, board.TicketReturned, board.TicketDone}
	for i, trigger := range triggers {
		victim := f.hosts[i%3]
		witness := f.besides(victim)
		rows := strings.Repeat(fmt.Sprintf(`{"title": "x", "run": "true", "review": %q}`+"\n", rejectsOnce), wave)
		after := witness.status().Ledger.Revision
		_, err := witness.API.Import(f.ctx(), strings.NewReader(rows))
		f.must(err)
		killed := false
		_ = witness.API.Events(f.ctx(), client.EventFilter{After: fmt.Sprint(after), Follow: true}, func(e wire.Event) error {
			if killed = e.Name == string(trigger) && (e.Host == victim.Name || e.Actor == "host:"+victim.Name); !killed {
				return nil
			}
			victim.kill()
			return io.EOF
		})
		if !killed {
			t.Fatalf("%s never took part in %s", victim.Name, trigger)
		}
		witness.awaitAll() // without it, so that the next in rank must finish what it owned
		victim.restart()
		f.settle()
	}
	page, err := f.hosts[0].API.Tickets(f.ctx(), client.Filter{All: true, Limit: 10_000})
	f.must(err)
	if want := 3 * wave * len(triggers); len(page.Tickets) != want {
		t.Errorf("there are %d tickets, and with two reviews each there would be %d", len(page.Tickets), want)
	}
	outcomes := []string{"delivered", "reviewing", "rejected", "approved", "done"}
	for _, listed := range page.Tickets {
		got := f.hosts[1].awaitTicket(listed.Key, board.Done)
		words, want := strings.Fields(story(got)), "delivered reviewing rejected delivered reviewing approved done"
		if got.Role == "review" {
			want = "delivered done"
		}
		if strings.Join(slices.DeleteFunc(words, func(w string) bool { return !slices.Contains(outcomes, w) }), " ") != want {
			t.Errorf("%s: %s", got.Key, story(got))
		}
	}
}

// An epic rolls up only once it is left alone, which keeps an action in the plan.
func TestThePlanIsPrintedAndNotApplied(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	epic := a.add(board.Draft{Epic: true})
	child := a.add(board.Draft{Parent: epic, Run: "true"})
	a.awaitTicket(child, board.Done)
	var plan []wire.Action
	f.eventually("the roll-up to be planned", func() bool {
		a.change(client.Comment, epic, wire.CommentRequest{Text: "more to come"})
		plan, _ = a.API.Plan(f.ctx())
		return len(plan) == 1 && plan[0].Action == "roll_up"
	})
	if plan[0].Key != epic || *plan[0].Owner != "a" || plan[0].Refusal != nil {
		t.Errorf("the plan is %+v", plan[0])
	}
	a.awaitTicket(epic, board.Done)
}

func TestAnAlertIsSentOnceForEachTier(t *testing.T) {
	var (
		mu    sync.Mutex
		posts []string
	)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		posts = append(posts, string(body))
	}))
	t.Cleanup(hook.Close)
	sent := func(text string) int {
		mu.Lock()
		defer mu.Unlock()
		return strings.Count(strings.Join(posts, ""), text)
	}
	f := newFleet(t, 3, "--alert-webhook", hook.URL, "--wait-question", "0s,1h")
	a := f.host("a")
	key := a.add(board.Draft{})
	bot := a.as(wire.TokenRequest{Agent: "bot"})
	ask := func() {
		_, err := bot.Change(f.ctx(), client.Claim, key, wire.ClaimRequest{})
		f.must(err)
		_, err = bot.Change(f.ctx(), client.Move, key, wire.MoveRequest{Status: "awaiting", Code: "E1", Reason: "Tell <!channel>?"})
		f.must(err)
	}
	ask()
	f.eventually("the alert", func() bool { return sent(`"tier":"overdue"`) > 0 })
	for _, h := range f.hosts { // none of them may forget that it was sent
		h.Stop(syscall.SIGTERM)
		h.restart("--wait-question", "0s,0s")
	}
	f.eventually("its escalation", func() bool { return sent(`"tier":"escalated"`) > 0 })
	a.change(client.Answer, key, wire.AnswerRequest{Text: "No."})
	ask()
	f.eventually("the next question's", func() bool { return sent(`"tier":"escalated"`) > 1 })
	if sent(`"tier"`) != 3 || sent(`\u0026lt;!channel`) != 3 {
		t.Errorf("the posts were %s", posts)
	}
}

func TestAnAlertThatCannotBeSentIsTriedAgain(t *testing.T) {
	out := filepath.Join(t.TempDir(), "alerts")
	f := newFleet(t, 1, "--alert-command", fmt.Sprintf(`mkdir '%s.failed' && exit 1; echo "$MUSTER_ALERT_TEXT" >> '%[1]s'`, out))
	f.host("a").add(board.Draft{Run: "false"})
	f.eventually("the alert", func() bool {
		text, _ := os.ReadFile(out)
		return strings.Contains(string(text), `T-1 "a ticket": all 3 attempts failed`)
	})
	f.host("a").logged("alerts could not be sent")
}

func TestTheDoctorSendsAnAlertOnlyWhenAsked(t *testing.T) {
	out := filepath.Join(t.TempDir(), "alerts")
	f := newFleet(t, 1, "--alert-command", fmt.Sprintf(`mkdir '%s.failed' && exit 3; echo "$MUSTER_ALERT_TEXT" >> '%[1]s'`, out))
	var said []string
	for _, send := range []bool{false, true, true} {
		results, err := f.host("a").API.Doctor(t.Context(), send)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range results {
			if r.Check == "alerts.send" {
				said = append(said, r.Result+": "+r.Message)
			}
		}
	}
	text, _ := os.ReadFile(out)
	if !slices.Equal(said, []string{"fail: alert_command: exit status 3", "pass: a test alert was sent"}) || strings.Count(string(text), "[test] a can send alerts") != 1 {
		t.Errorf("the doctor said %q, and sent %q", said, text)
	}
}
