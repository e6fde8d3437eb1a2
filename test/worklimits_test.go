package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/health/alerts"
	"muster/internal/runner/checkpoint"
	"muster/test/trackers"
)

// Git is told not to compress, so that empty files weigh what random ones would.
func TestTheLimitOnACheckpoint(t *testing.T) {
	const size = 64 << 20
	const nearly = size - size/1000 // git adds a little
	a := cappedHost(t, "--checkpoint-every", "1s", "--grace", "1m")
	f, b, s := a.f, a.f.joinCapped("b", "--slots", "0", "--voter=false"), a.f.newShop()
	a.sees(b, "live")
	s.apply(a, fmt.Sprintf(`git config core.compression 0; talks=../home/claude/projects; mkdir -p $talks
		for i in 1 2 3 4 5 6 7 8 9 10; do truncate -s 62M $talks/$i.jsonl; touch -d "$((i == 5 ? 1 : 2)) days ago" $talks/$i.jsonl; done
		truncate -s %d work; until [ -e "$NOTES/more" ]; do sleep 0.05; done; truncate -s %d work; sleep 600`, nearly, 10*size), approves, nil)
	key := a.add(forShop)
	copied := filepath.Join(b.Dir, "checkpoints", a.ticket(key).ID)
	f.eventually("the other host to have the work", func() bool { info, err := os.Stat(copied); return err == nil && info.Size() > nearly+62<<20 })
	s.sh(`touch "$NOTES/more"`)
	f.eventually("it to say that there is too much", func() bool { return strings.Contains(a.output(key), "the work is over 64 MiB") })

	file, err := os.Open(copied)
	f.must(err)
	defer file.Close()
	var kept checkpoint.Checkpoint
	_, err = checkpoint.Decode(file, &kept)
	if f.must(err); len(kept.Bundle) < nearly || len(kept.Bundle) > size || len(kept.Files) != 1 || kept.Files["claude/projects/5.jsonl"] == nil {
		t.Errorf("the checkpoint has %d bytes of work, and %d conversations, where only the latest fits", len(kept.Bundle), len(kept.Files))
	}
	if got := a.ticket(key); got.Status != board.InProgress || len(got.Runs) != 1 {
		t.Errorf("the run did not go on: %+v", got.Runs)
	}
	a.checkPeak(768)
	b.checkPeak(768)
}

func TestTheLimitOnADiff(t *testing.T) {
	const size, value = 1 << 20, "a-secret-that-lies-across-the-cut"
	h := cappedHost(t, "--grace", "1m")
	s := h.f.newShop()
	s.apply(h, `cp "$NOTES/work" work`, approves, func(p *project.Project) { p.Land = project.NoLand })
	_, err := h.API.SetSecret(h.f.ctx(), "KEY", wire.SecretRequest{Value: value})
	h.f.must(err)
	diff := func(line string) (d wire.Diff) {
		h.f.must(os.WriteFile(filepath.Join(s.notes, "work"), []byte(line+"\n"), 0o600))
		key := h.ends(h.add(board.Draft{Project: "shop", Mode: "off"}), board.Done).Key
		answer, err := h.API.Raw(h.f.ctx(), http.MethodGet, "/tickets/"+key+"/diff", nil)
		h.f.must(err)
		h.f.must(json.Unmarshal(answer, &d))
		return d
	}
	room := size - len(diff("").Text)
	if d := diff(filler(room)); d.Cut || len(d.Text) != size {
		t.Errorf("at its limit, it has %d bytes, and cut is %v", len(d.Text), d.Cut)
	}
	d := diff(filler(room-20) + value + filler(9*size))
	if end := d.Text[max(0, len(d.Text)-50):]; !d.Cut || len(d.Text) > size || len(d.Text) < size-len(value) || strings.Contains(end, value[:8]) {
		t.Errorf("past its limit, it has %d bytes that end in %q, and cut is %v", len(d.Text), end, d.Cut)
	}
	h.checkPeak(256)
}

func TestTheLimitOnConflicts(t *testing.T) {
	h := cappedHost(t, "--grace", "1m")
	s := h.f.newShop()
	const write = `for i in $(seq $n); do echo %s > f$n.$i; done`
	s.apply(h, `n=$(cat "$NOTES/n"); echo $MUSTER_PHASE >> "$NOTES/phases.$n"; `+fmt.Sprintf(write, "$MUSTER_PHASE"), approves, nil)
	for _, n := range []int{30, 31, 300} {
		s.sh(fmt.Sprintf(`echo %d > "$NOTES/n"`, n))
		key := h.add(board.Draft{Project: "shop", Mode: "human"})
		h.awaitsApproval(key)
		s.push(fmt.Sprintf("n=%d; "+write, n, "theirs"))
		h.change(client.Approve, key, wire.Conditions{})
		if n == 30 {
			h.awaitsApproval(key)
		} else {
			h.f.contains("why it waits", *h.ends(key, board.Blocked).Waiting, fmt.Sprint(n, " files are in conflict"))
		}
		if phases := s.note(fmt.Sprint("phases.", n)); strings.Contains(phases, "conflict") != (n == 30) {
			t.Errorf("with %d files, its agent had the phases %q", n, phases)
		}
	}
	h.checkPeak(256)
}

func TestTheLimitOnTriesAtAConflict(t *testing.T) {
	h := cappedHost(t, "--grace", "1m")
	s := h.f.newShop()
	s.apply(h, `case $MUSTER_PHASE in implement) echo ours > work;; conflict) echo x >> "$NOTES/tries";; esac`, approves, nil)
	key := h.add(board.Draft{Project: "shop", Mode: "human"})
	h.awaitsApproval(key)
	s.push("echo theirs > work")
	h.change(client.Approve, key, wire.Conditions{})
	h.f.contains("why it waits", *h.ends(key, board.Blocked).Waiting, "3 tries have not resolved")
	if n := strings.Count(s.note("tries"), "x"); n != 3 {
		t.Errorf("its agent had %d tries", n)
	}
	h.checkPeak(256)
}

func TestTheLimitOnRemedies(t *testing.T) {
	h := cappedHost(t, "--grace", "1m")
	s := h.f.newShop()
	s.apply(h, `case $MUSTER_PHASE in implement) echo $MUSTER_TICKET > work; : > tries;; remediate) echo x >> tries; echo x >> "$NOTES/$MUSTER_TICKET";; esac`, approves, func(p *project.Project) {
		p.Pipeline, p.Land = project.Pipeline{"implement", "verify"}, project.NoLand
		p.Gate = `if grep -qx T-1 work; then needs=3; else needs=30; fi; [ $(wc -l < tries) -ge $needs ]`
	})
	for _, status := range []board.Status{board.Done, board.Blocked} {
		got := h.ends(h.add(board.Draft{Project: "shop", Mode: "off"}), status)
		if n := strings.Count(s.note(got.Key), "x"); n != 3 {
			t.Errorf("%s is %s after %d remedies", got.Key, status, n)
		}
	}
	h.checkPeak(256)
}

func TestTheLimitOnAMessageOfAlerts(t *testing.T) {
	const size = 200
	var (
		mu      sync.Mutex
		sent    = map[board.Key]int{}
		largest int
		last    time.Time
	)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var m alerts.Message
		err := json.NewDecoder(r.Body).Decode(&m)
		mu.Lock()
		defer mu.Unlock()
		if err != nil || time.Since(last) < time.Second || strings.Count(m.Text, "\n") > 10 {
			t.Errorf("%v after the last came %.300q, %v", time.Since(last), m.Text, err)
		}
		largest, last = max(largest, len(m.Alerts)), time.Now()
		for _, a := range m.Alerts {
			sent[a.Ticket]++
		}
	}))
	t.Cleanup(hook.Close)
	h := cappedHost(t, "--grace", "1m", "--alert-webhook", hook.URL, "--wait-blocked", "0s,1h")
	_, err := h.API.Import(h.f.ctx(), strings.NewReader("title,status,reason\n"+strings.Repeat("stuck,blocked,why\n", 10*size)))
	h.f.must(err)
	h.f.eventually("every alert", func() bool { mu.Lock(); defer mu.Unlock(); return sent[10*size] > 0 && len(sent) >= 10*size })
	h.checkPeak(256)
	mu.Lock()
	defer mu.Unlock()
	for key := board.Key(1); key <= 10*size; key++ {
		if sent[key] != 1 || largest != size {
			t.Fatalf("%s was sent %d times, and the largest message had %d", key, sent[key], largest)
		}
	}
}

func TestTheLimitsOnAPage(t *testing.T) {
	h := cappedHost(t)
	_, err := h.API.Import(h.f.ctx(), strings.NewReader("title,status,reason\n"+strings.Repeat("stuck,blocked,why\n", 500)+strings.Repeat("later,backlog,\n", 9501)))
	h.f.must(err)
	var got struct {
		wire.Page
		wire.Overview
	}
	for path, size := range map[string]int{"/tickets?limit=": 10_000, "/overview?cards=": 1000} {
		answer, err := h.API.Raw(h.f.ctx(), http.MethodGet, fmt.Sprint(path, size), nil)
		h.f.must(err)
		h.f.must(json.Unmarshal(answer, &got))
		_, err = h.API.Raw(h.f.ctx(), http.MethodGet, fmt.Sprint(path, 10*size), nil)
		h.f.refused(err, board.ValidationFailed)
	}
	if len(got.Tickets) != 10_000 || got.Next == "" || len(*got.Needs) != 50 || got.Summary.Needs < 500 {
		t.Errorf("a page has %d tickets and then %q, and the overview %d needs of %d", len(got.Tickets), got.Next, len(*got.Needs), got.Summary.Needs)
	}
	if !slices.ContainsFunc(*got.Board, func(c wire.Column) bool { return c.Count == 9501 && len(c.Cards) == 1000 }) {
		t.Error("no column has 1000 cards, and counts the rest")
	}
	h.checkPeak(256)
}

func TestTheLimitsOnWhatAToolReturns(t *testing.T) {
	h := cappedHost(t)
	tools := h.connect("")
	var answer struct {
		Tickets []wire.Ticket
		Output  string
		Cut     bool `json:"start_left_out"`
	}
	call := func(tool, arguments string) {
		result, err := tools.CallTool(h.f.ctx(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		h.f.must(err)
		h.f.must(json.Unmarshal([]byte(result.Content[0].(*mcp.TextContent).Text), &answer))
	}
	for _, more := range []int{25, 225} {
		_, err := h.API.Import(h.f.ctx(), strings.NewReader("title\n"+strings.Repeat("listed\n", more)))
		h.f.must(err)
		if call("list", `{}`); len(answer.Tickets) != 25 {
			t.Errorf("list gave %d tickets", len(answer.Tickets))
		}
	}
	if call("list", `{"limit": 250}`); len(answer.Tickets) != 250 {
		t.Errorf("asked for more, list gave %d tickets", len(answer.Tickets))
	}
	logs := func(n int) {
		key := h.add(board.Draft{Run: fmt.Sprintf("yes | head -c %d; printf END", n)})
		h.awaitTicket(key, board.Done)
		call("logs", fmt.Sprintf(`{"key": %q}`, key))
	}
	const size = 32 << 10
	logs(0)
	room := size - len(answer.Output)
	for _, n := range []int{room, room + 1, 10 * size} {
		if logs(n); len(answer.Output) != size || answer.Cut != (n > room) || !strings.Contains(answer.Output[size-100:], "END") {
			t.Errorf("of %d bytes, logs gave %d, and cut is %v", n, len(answer.Output), answer.Cut)
		}
	}
	h.checkPeak(256)
}

func TestTheLimitsOnAnIssuesLists(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"github", "linear"} {
		t.Run(kind, func(t *testing.T) { tryAnIssuesLists(t, kind) })
	}
}

func tryAnIssuesLists(t *testing.T, kind string) {
	t.Helper()
	h := cappedHost(t, "--slots", "0")
	c := h.f.withTracker(kind, h.f.newShop())
	c.shop.apply(h, sleeps, approves, nil)
	var blockers []*trackers.Issue
	for range 1000 {
		blockers = append(blockers, c.File(trackers.Issue{Title: "first", Author: trackers.Bob}))
	}
	issues := map[int]*trackers.Issue{}
	for _, n := range []int{100, 1000} {
		issues[n] = c.File(trackers.Issue{Title: "long", Author: trackers.Bob, Labels: []string{"muster"}, BlockedBy: blockers[:n]})
		for _, text := range numbered("note %04d", n) {
			c.Say(issues[n], trackers.Bob, text)
		}
	}
	// The label that selects an issue comes last.
	labelled := func(n int) *trackers.Issue {
		return c.File(trackers.Issue{Title: "labelled", Author: trackers.Bob, Labels: append(numbered("l%d", n-1), "muster")})
	}
	crowded, seen := labelled(1000), labelled(100)
	parents := map[int]*trackers.Issue{}
	for n := range issues {
		parents[n] = c.File(trackers.Issue{Title: "parent", Author: trackers.Bob, Labels: []string{"muster"}})
		for range n {
			c.File(trackers.Issue{Title: "part", Author: trackers.Bob, Parent: parents[n]})
		}
	}
	c.Age()
	c.connect(h)
	for n, i := range issues {
		got := h.ticket(c.becomes(h, i, board.Backlog).Key)
		var heard []string
		for _, e := range h.events(board.TicketCommented) {
			if e.Ticket == got.Key && strings.HasPrefix(e.Message, "note") {
				heard = append(heard, e.Message)
			}
		}
		if fmt.Sprint(heard) != fmt.Sprint(numbered("note %04d", n)[n-20:]) || len(got.Origin.Blockers) != 100 {
			t.Errorf("of %d each, it has %d blockers and the comments %q", n, len(got.Origin.Blockers), heard)
		}
		if got := c.becomes(h, parents[n], board.Backlog); len(got.Origin.Blockers) != 100 {
			t.Errorf("of %d sub-issues, it waits for %d", n, len(got.Origin.Blockers))
		}
	}
	c.becomes(h, seen, board.Todo)
	if c.polls(2); (h.ticketOf(crowded).Key != "") != (kind == "linear") { // which gives the ids of them all
		t.Errorf("with 1000 labels, its ticket is %q", h.ticketOf(crowded).Key)
	}
	h.checkPeak(256)
}
