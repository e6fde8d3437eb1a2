package test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
)

// dataCap bounds the daemon's address space for data, not all of which it touches.
const dataCap = 2 << 30

// limit is one that the manual states. try hands the daemon so much, and returns its refusal.
type limit struct {
	name string
	size int
	code board.Code
	says string
	try  func(n int) error
}

func cappedHost(t *testing.T, flags ...string) *host {
	t.Helper()
	need(t, "prlimit")
	t.Parallel()
	return emptyFleet(t, flags...).joinCapped("a")
}

// joinCapped starts a host under the cap, which its runs inherit.
func (f *fleet) joinCapped(name string, flags ...string) *host {
	f.Helper()
	var sponsor *child.Daemon
	if len(f.hosts) > 0 {
		sponsor = f.hosts[0].Daemon
	}
	h := f.newHost(name)
	h.Command = []string{"prlimit", fmt.Sprint("--data=", dataCap), binary}
	f.must(h.Enrol(f.ctx(), sponsor, slices.Concat(f.flags, flags)...))
	return h
}

// checkPeak fails if the daemon has stopped, or ever had more than so many MiB resident.
func (h *host) checkPeak(most int) {
	h.f.Helper()
	h.until("it to be ready", func(s wire.Status) bool { return s.Ready })
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.Pid()))
	h.f.must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	h.f.must(err)
	if h.f.Logf("the daemon's peak was %d MiB", kib>>10); kib>>10 > most {
		h.f.Errorf("that is over %d MiB", most)
	}
}

func numbered(format string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf(format, i+1))
	}
	return all
}

func filler(n int) string { return strings.Repeat("x", n) }

func TestStatedLimits(t *testing.T) {
	h := cappedHost(t)
	_, err := h.API.Import(h.f.ctx(), strings.NewReader("title\n"+strings.Repeat("to link to\n", 100)))
	h.f.must(err)
	// A change that is refused leaves no trace in the events.
	changes := func() int {
		n := 0
		for _, e := range h.events("") {
			if strings.HasPrefix(e.Name, "ticket") {
				n++
			}
		}
		return n
	}
	for _, l := range append(h.draftLimits(), h.otherLimits()...) {
		before := changes()
		if err := l.try(l.size); err != nil || changes() == before {
			t.Errorf("%s: at its limit of %d, it was not taken: %.300v", l.name, l.size, err)
		}
		before = changes()
		for _, n := range []int{l.size + 1, 10 * l.size} {
			if err := l.try(n); err == nil {
				t.Errorf("%s: %d is accepted", l.name, n)
			} else if e := board.AsError(err); e.Code != l.code || e.Hint == "" || !strings.Contains(e.Message+fmt.Sprint(e.Details.Problems), l.says) {
				t.Errorf("%s: %d is refused with %s: %.300s; try %q", l.name, n, e.Code, e.Message, e.Hint)
			}
		}
		if changes() != before {
			t.Errorf("%s: a refusal changed a ticket", l.name)
		}
	}
	h.awaitTicket(h.add(board.Draft{Run: "true"}), board.Done)
	h.checkPeak(256)
}

func (h *host) draftLimits() []limit {
	field := func(name string, size int, says string, fill func(d *board.Draft, n int), kept func(wire.Ticket) int) limit {
		return limit{name, size, board.ValidationFailed, says, func(n int) error {
			d := board.Draft{Title: name, Backlog: true}
			fill(&d, n)
			filed, _, err := h.API.Add(h.f.ctx(), d)
			if err == nil && kept != nil && kept(h.ticket(filed.Key)) != n {
				h.f.Errorf("%s: not all of %d was kept", name, n)
			}
			return err
		}}
	}
	const text, tooLong, tooMany = 64 << 10, "the limit is 65536", "the limit is 100"
	return []limit{
		field("title", 500, "the limit is 500", func(d *board.Draft, n int) { d.Title = strings.Repeat("é", n) }, func(t wire.Ticket) int { return len([]rune(t.Title)) }),
		field("command", text, tooLong, func(d *board.Draft, n int) { d.Run = filler(n) }, func(t wire.Ticket) int { return len(t.Run) }),
		field("body", text, tooLong, func(d *board.Draft, n int) { d.Body = filler(n) }, func(t wire.Ticket) int { return len(t.Body) }),
		field("baseline", text, tooLong, func(d *board.Draft, n int) { d.Accept = []string{filler(n)} }, nil),
		field("environment", text, tooLong, func(d *board.Draft, n int) { d.Env = map[string]string{"A": filler(n - 1)} }, nil),
		field("items", 200, "the limit is 200", func(d *board.Draft, n int) { d.Accept = numbered("item %d", n) }, func(t wire.Ticket) int { return len(t.Accept) }),
		field("needs", 100, tooMany, func(d *board.Draft, n int) { d.Needs = numbered("l%d", n) }, func(t wire.Ticket) int { return len(t.Needs) }),
		field("after", 100, tooMany, func(d *board.Draft, n int) { d.After = numbered("T-%d", n) }, func(t wire.Ticket) int { return len(t.After) }),
		field("related", 100, tooMany, func(d *board.Draft, n int) { d.Related = numbered("T-%d", n) }, func(t wire.Ticket) int { return len(t.Related) }),
		field("variables", 100, tooMany, func(d *board.Draft, n int) { d.SetEnv(numbered("V%d=1", n)...) }, func(t wire.Ticket) int { return len(t.Env) }),
		field("time-out", 720, "at most 720h", func(d *board.Draft, n int) { d.Timeout = strconv.Itoa(n) + "h" }, nil),
	}
}

func (h *host) otherLimits() []limit {
	change := func(verb client.Verb, key string, request wire.Change) error {
		_, err := h.API.Change(h.f.ctx(), verb, key, request)
		return err
	}
	claimed := func() string {
		key := h.add(board.Draft{})
		h.f.must(change(client.Claim, key, wire.ClaimRequest{}))
		return key
	}
	// Only the first report is taken, so the others go to a ticket that is still being worked.
	deliver := func(report func(n int) board.Report) func(int) error {
		keys := []string{claimed(), claimed()}
		return func(n int) error {
			key := keys[0]
			keys = keys[len(keys)-1:]
			return change(client.Deliver, key, wire.DeliverRequest{Report: report(n), To: "done"})
		}
	}
	upload := func(header string, rows ...string) error {
		_, err := h.API.Import(h.f.ctx(), strings.NewReader(header+"\n"+strings.Join(rows, "\n")))
		return err
	}
	return []limit{
		{"comment", 32 << 10, board.ValidationFailed, "the limit is 32768", func(n int) error {
			return change(client.Comment, "T-1", wire.CommentRequest{Text: filler(n)})
		}},
		{"reason", 32 << 10, board.ValidationFailed, "the limit is 32768", func(n int) error {
			_, _, err := h.API.Add(h.f.ctx(), board.Draft{Title: "a", Status: "blocked", Reason: filler(n)})
			return err
		}},
		{"report", 64 << 10, board.ValidationFailed, "the limit is 65536", deliver(func(n int) board.Report { return board.Report{Conclusion: filler(n)} })},
		{"anchors", 500, board.ValidationFailed, "and 500", deliver(func(n int) board.Report {
			r := board.Report{Conclusion: "done"}
			for _, sha := range numbered("%07d", n) {
				r.Evidence = append(r.Evidence, board.Anchor{Kind: "commit", SHA: sha})
			}
			return r
		})},
		{"children", 1000, board.ValidationFailed, "1000 children", func(n int) error {
			return upload("title,key,parent,epic\nall,top,,yes", numbered("child %d,,top", n)...)
		}},
		{"ancestors", 10, board.ValidationFailed, "at most 10 ancestors", func(n int) error {
			var rows []string
			for i := range n {
				rows = append(rows, fmt.Sprintf("lower,k%d,k%d,yes", i+1, i))
			}
			return upload("title,key,parent,epic\ntop,k0,,yes", rows...)
		}},
		{"request", 2 << 20, board.TooLarge, "2097152", func(n int) error {
			const draft = `{"title":"padded"}`
			_, err := h.API.Raw(h.f.ctx(), "POST", "/tickets", []byte(strings.Repeat(" ", n-len(draft))+draft))
			return err
		}},
	}
}

func TestTheLimitsOnWhatWaitsForAResponse(t *testing.T) {
	h := cappedHost(t)
	key := h.add(board.Draft{})
	for i := range 10 * 20 {
		_, err := h.API.Change(h.f.ctx(), client.Comment, key, wire.CommentRequest{Kind: "question", Text: "why?"})
		if i < 20 {
			h.f.must(err)
		} else {
			h.f.refused(err, board.TooLarge)
		}
	}
	if n := len(h.events(board.TicketCommented)); n != 20 {
		t.Errorf("%d questions were kept", n)
	}
	h.checkPeak(256)
}

func TestTheLimitOnAnAgentsComments(t *testing.T) {
	h := cappedHost(t)
	token, err := h.API.Token(h.f.ctx(), wire.TokenRequest{Agent: "bot"})
	h.f.must(err)
	key, bot := h.add(board.Draft{}), h.API.As(token.Token)
	comment := func(as *client.Client) error {
		_, err := as.Change(h.f.ctx(), client.Comment, key, wire.CommentRequest{Text: "more"})
		return err
	}
	for range 1000 {
		h.f.must(comment(bot))
	}
	h.f.refused(comment(bot), board.TooLarge)
	h.f.must(comment(h.API))
	if n := len(h.events(board.TicketCommented)); n != 1001 {
		t.Errorf("%d comments were kept", n)
	}
	h.checkPeak(256)
}

func TestTheLimitOnAReviewsFindings(t *testing.T) {
	h := cappedHost(t)
	const kept, start = 30 << 10, board.ApproveLine + "\n"
	for i, n := range []int{kept, 10 * kept} {
		h.awaitTicket(h.add(board.Draft{Run: "true", Review: fmt.Sprintf("echo %s; yes x | tr -d '\\n' | head -c %d", board.ApproveLine, n-len(start))}), board.Done)
		review := h.ticket(fmt.Sprint("T-", 2*i+2))
		if len(review.Reports) != 1 {
			t.Fatalf("the review has %d reports", len(review.Reports))
		}
		if rest, whole := strings.CutPrefix(review.Reports[0].Conclusion, start+filler(kept-len(start))); !whole || strings.Contains(rest, "x") || strings.Contains(rest, "in the log") != (n > kept) {
			t.Errorf("of %d bytes, the findings keep the start (%v) and then %.100q", n, whole, rest)
		}
	}
	h.checkPeak(256)
}

// endless is a stream of one byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestTheLimitsOnAnImport(t *testing.T) {
	h := cappedHost(t)
	const rows, size = 500_000, 256 << 20
	padded := func(start string, with endless, n int64) error {
		_, err := h.API.Import(h.f.ctx(), io.LimitReader(io.MultiReader(strings.NewReader(start), with), n))
		return err
	}
	h.f.must(padded(`{"title":"padded"}`, ' ', size))
	h.f.refused(padded(`{"title":"padded"}`, ' ', 10*size), board.TooLarge)
	h.f.refused(padded("title\na", ',', size/4), board.ValidationFailed)
	_, err := h.API.Import(h.f.ctx(), strings.NewReader("title\n"+strings.Repeat("a\n", 10*rows)))
	h.f.refused(err, board.TooLarge)
	if page, err := h.API.Tickets(h.f.ctx(), client.Filter{}); err != nil || len(page.Tickets) != 1 {
		t.Errorf("%d tickets were filed, %v", len(page.Tickets), err)
	}
	h.checkPeak(1024)
}

func TestTheLimitOnARunsLog(t *testing.T) {
	h := cappedHost(t)
	const kept = 65 << 20
	for _, n := range []int{kept, 10 * kept} {
		key := h.add(board.Draft{Run: fmt.Sprintf("yes %s | head -c %d; printf END", filler(1000), n-len("END"))})
		h.awaitTicket(key, board.Done)
		var log strings.Builder
		h.f.must(h.API.Logs(h.f.ctx(), key, false, func(o wire.Output) error {
			log.WriteString(o.Text)
			return nil
		}))
		note := ""
		if n > kept {
			note = fmt.Sprintf("\n[muster: %d bytes of output left out]\n", n-kept)
		}
		if text := log.String(); len(text) != kept+len(note) || !strings.HasPrefix(text[64<<20:], note) || !strings.HasSuffix(text, "END") {
			t.Errorf("of %d bytes, the log has %d", n, len(text))
		}
	}
	h.checkPeak(256)
}
