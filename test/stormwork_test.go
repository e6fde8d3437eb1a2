package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/ownership"
	"muster/test/history"
)

// ticking starts the script of every run in a storm. All of them append to one file, whose order is therefore that of events.
const ticking = `
tick() { echo "$MUSTER_TICKET $MUSTER_GENERATION $MUSTER_HOST $*" >> "$NOTES/ticks"; }
work() { for _ in $(seq "$1"); do tick works; sleep 0.2; done; }
`

const (
	stormCommand  = ticking + `work $STEPS; [ "$MUSTER_GENERATION" -gt $FAILS ] || { tick fails; exit 1; }; tick succeeds`
	stormHang     = ticking + `tick fails; work 3000` // and only its time-out ends it
	stormReview   = ticking + `work 2; if [ $REJECTS = yes ]; then echo 'VERDICT: REJECT'; tick succeeds; else ` + approves + `; tick approves; fi`
	stormWorker   = ticking + `for i in $(seq 15); do edit=edit.$MUSTER_TICKET.$MUSTER_GENERATION.$i; echo work > $edit && tick edits $edit; sleep 0.2; done; tick succeeds`
	stormReviewer = ticking + `work 2; ` + approves + `; tick approves "$(git rev-parse HEAD)"`
	// pushHook notes the newest edit in each new head of a ticket's branch.
	pushHook = `#!/bin/sh
[ "$1" = committed ] || exit 0
while read -r _ new ref; do
	case $ref in refs/heads/main) ;; refs/heads/*)
		git diff --name-only "main...$new" 2>/dev/null | sort -t. -k3n | tail -1 >> ../notes/pushes
	esac
done`
)

func (s *storm) openShop(url string) {
	s.must(os.WriteFile(filepath.Join(s.shop.remote, "hooks", "reference-transaction"), []byte(pushHook), 0o700))
	s.shop.apply(s.hosts[0], stormWorker, stormReviewer, func(p *project.Project) { p.Repo = url })
}

// call files and comments on tickets through hosts at random until ctx ends, and returns what it was told.
// It keeps about as many open as the fleet has slots.
func (s *storm) call(ctx context.Context) (told history.History) {
	dice := rand.New(rand.NewPCG(*stormSeed, 1))
	for i := 0; ctx.Err() == nil; i++ {
		time.Sleep(100 * time.Millisecond)
		api := client.Local(filepath.Join(s.dir, string(rune('a'+dice.IntN(5)))), "")
		ctx, cancel := context.WithTimeout(ctx, s.grace/3)
		if page, err := api.Tickets(ctx, client.Filter{Statuses: []string{string(board.Todo)}}); err == nil {
			for _, t := range page.Tickets {
				told.Waits = append(told.Waits, recorded(t))
			}
			if len(page.Tickets) < 6 {
				told.Acks = append(told.Acks, file(ctx, api, s.draft(dice, i))...)
			}
		}
		cancel()
		api.Close()
	}
	return told
}

func (s *storm) draft(dice *rand.Rand, i int) board.Draft {
	title := fmt.Sprint("Ticket ", i)
	if dice.IntN(8) == 0 {
		return board.Draft{Title: title, Project: "shop"}
	}
	d := board.Draft{Title: title, Run: stormCommand, Env: map[string]string{
		"NOTES":   s.shop.notes,
		"STEPS":   fmt.Sprint([]int{1, 5, 20, 20, 60}[dice.IntN(5)]),
		"FAILS":   fmt.Sprint([]int{0, 0, 0, 0, 0, 0, 1, 99}[dice.IntN(8)]),
		"REJECTS": []string{"no", "no", "no", "yes"}[dice.IntN(4)],
	}}
	if dice.IntN(3) == 0 {
		d.Review = stormReview
	} else if dice.IntN(20) == 0 {
		d.Run, d.Timeout = stormHang, "3s"
	}
	return d
}

func file(ctx context.Context, api *client.Client, d board.Draft) (acks []history.Ack) {
	t, _, err := api.Add(ctx, d)
	if err != nil {
		return nil
	}
	key, comment := recorded(t).Key, "About "+d.Title
	acks = append(acks, history.Ack{Ticket: key, Title: d.Title})
	if _, err := api.Change(ctx, client.Comment, t.Key, wire.CommentRequest{Text: comment}); err == nil {
		acks = append(acks, history.Ack{Ticket: key, Comment: comment})
	}
	return acks
}

func recorded(t wire.Ticket) history.Ticket {
	r := history.Ticket{Key: keyOf(t.Key), Title: t.Title, Status: t.Status, Mode: board.Mode(t.Mode), Review: keyOf(t.ReviewKey), Landed: t.Landed}
	if t.Waiting != nil {
		r.Waiting = *t.Waiting
	}
	r.Lands = t.Project != "" && t.Role == string(board.Task)
	if n := len(t.Reports); n > 0 {
		if r.Evidence = len(t.Reports[n-1].Evidence); r.Lands {
			r.Commit = t.Reports[n-1].Commit
		}
	}
	return r
}

// keyOf returns 0 for no key.
func keyOf(text string) board.Key {
	key, _ := board.ParseKey(text)
	return key
}

func (s *storm) ticks() (ticks []history.Tick) {
	for line := range strings.Lines(s.shop.note("ticks")) {
		var tick history.Tick
		var key string
		_, _ = fmt.Sscan(line, &key, &tick.Generation, &tick.Host, &tick.Did, &tick.To) // most have no object
		tick.Ticket = keyOf(key)
		ticks = append(ticks, tick)
	}
	return ticks
}

// record completes the history, from the hosts, the runs' own notes, the remote and the disks.
func (s *storm) record() {
	h := &s.history
	h.Ticks, h.Tickets, h.Events = s.ticks(), map[board.Key]history.Ticket{}, map[string][]board.Event{}
	last := s.hosts[0].add(board.Draft{}) // each host's history is read as far as this
	for _, host := range s.hosts[:5] {
		host.awaitTicket(last, board.Todo)
		for _, e := range host.events("") {
			if e.Ticket == last {
				break
			}
			h.Events[host.Name] = append(h.Events[host.Name], board.Event{Name: board.EventName(e.Name), Time: e.Time, Actor: board.Actor(e.Actor),
				Ticket: keyOf(e.Ticket), Host: e.Host, Generation: ownership.Generation(e.Generation), Message: e.Message})
		}
	}
	for key := board.Key(1); key < keyOf(last); key++ {
		h.Tickets[key] = recorded(s.hosts[0].ticket(key.String()))
	}
	for edit := range strings.FieldsSeq(s.shop.note("pushes")) {
		var run history.Run
		_, err := fmt.Sscanf(edit, "edit.T-%d.%d", &run.Ticket, &run.Generation)
		s.must(err)
		h.Pushes = append(h.Pushes, run)
	}
	h.Landed = setOf(s.shop.git("rev-list main"))
	h.Kept = setOf(s.shop.sh(`git clone -q --mirror "$REMOTE" .
		for bundle in $(find ` + s.dir + ` -name '*.bundle'); do git fetch -q "$bundle" "refs/muster/saved:refs/found/$((n += 1))"; done
		git log --all --format= --name-only; find ` + s.dir + ` -name 'edit.*' -printf '%f\n'`))
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
