package tickets

import (
	"cmp"
	"fmt"
	"time"

	"muster/internal/board"
	"muster/internal/tickets/importfile"
	"muster/store"
)

// rehearsal files a file's rows on a copy of the board, under the keys that follow its last.
type rehearsal struct {
	store *store.Store
	edit  *board.Edit
	last  board.Key
	names map[string]board.Key // of rows: their keys in the file, and their idempotency keys

	tickets  []*board.Ticket // as each is born; nil once it is staged
	lines    []int
	linked   bool // one has a parent, without which rows that name only earlier ones make no cycle
	problems []board.Problem
}

// rehearse takes each row out of rows, so that its ticket takes its place in memory.
func (s *Service) rehearse(by board.Actor, rows []*importfile.Row) *rehearsal {
	r := &rehearsal{store: s.store, last: s.store.LastKey(), names: map[string]board.Key{}}
	r.edit = board.NewEdit(upTo{s.store, r.last}, nil, by, time.Now())
	for i, row := range rows {
		rows[i] = nil
		for _, problem := range r.file(row) {
			problem.Line = row.Line
			r.problems = append(r.problems, problem)
		}
	}
	if r.linked && len(r.problems) == 0 {
		if cycle := board.CheckCycles(r.edit, r.last+1, r.last+board.Key(len(r.tickets))); cycle != nil {
			var line int // of the last row in it, which closes it
			for _, key := range cycle.Details.Tickets {
				if key > r.last {
					line = max(line, r.lines[key-r.last-1])
				}
			}
			r.problems = []board.Problem{{Line: line, Field: "after", Message: "makes a cycle: a parent waits for its children, and they for what it comes after"}}
		}
	}
	r.edit, r.names = nil, nil // staging needs only the tickets
	return r
}

func (r *rehearsal) file(row *importfile.Row) (problems []board.Problem) {
	d, own := row.Draft, r.last+board.Key(len(r.tickets))+1
	resolve := func(field string, names ...string) (keys []string) {
		for _, name := range names {
			if key, why := r.resolve(name, own); key == 0 {
				problems = append(problems, board.Problem{Field: field, Message: why})
			} else {
				keys = append(keys, key.String())
			}
		}
		return keys
	}
	d.After, d.Related = resolve("after", d.After...), resolve("related", d.Related...)
	if d.Parent != "" {
		d.Parent, r.linked = cmp.Or(resolve("parent", d.Parent)...), true
	}
	t, more := d.Ticket()
	problems = append(more, problems...)
	earlier := board.Key(0)
	if t.IdempotencyKey != "" {
		if earlier = r.store.FiledAs(t.IdempotencyKey); r.store.Hidden(earlier) {
			problems = append(problems, board.Problem{Field: "idempotency_key", Message: "an unfinished import has it; try again in a minute"})
		}
	}
	name := func(field, name string) {
		if _, twice := r.names[name]; twice {
			problems = append(problems, board.Problem{Field: field, Message: fmt.Sprintf("%.70q is on an earlier row too", name)})
		} else if name != "" {
			r.names[name] = cmp.Or(earlier, own)
		}
	}
	if name("key", regularName(row.Key)); t.IdempotencyKey != row.Key {
		name("idempotency_key", regularName(t.IdempotencyKey))
	}
	if earlier != 0 {
		return problems
	}
	t.Key = own
	if len(problems) == 0 {
		if err := r.edit.File(t); err != nil {
			problems = append(problems, board.Problem{Message: err.Error()})
		}
	}
	r.edit.Changed[own], r.edit.Steps, r.edit.Events = t, nil, nil // later rows may name it, even if it is wrong
	r.tickets, r.lines = append(r.tickets, t), append(r.lines, row.Line)
	return problems
}

func regularName(name string) string {
	if key, err := board.ParseKey(name); err == nil {
		return key.String()
	}
	return name
}

// resolve finds what a row names: an earlier row, or else a ticket.
func (r *rehearsal) resolve(name string, own board.Key) (key board.Key, why string) {
	if key = r.names[regularName(name)]; key != 0 {
		return key, ""
	}
	if key, _ = board.ParseKey(name); key == 0 {
		key = r.store.FiledAs(name)
	}
	switch {
	case key == 0:
		return 0, fmt.Sprintf("%.70q is neither a ticket's key, nor the idempotency key of a ticket or an earlier row", name)
	case key >= own || r.edit.Status(key) == "":
		return 0, fmt.Sprintf("%s is neither a ticket nor an earlier row", key)
	}
	return key, ""
}

// born returns the ticket of a row, for an import whose keys start at first.
func (r *rehearsal) born(row int, first board.Key) *board.Ticket {
	t := *r.tickets[row]
	shift := func(keys ...board.Key) (shifted []board.Key) {
		for _, key := range keys {
			if key > r.last {
				key += first - r.last - 1
			}
			shifted = append(shifted, key)
		}
		return shifted
	}
	t.ID, t.Key, t.Parent, t.After, t.Related = newID(), first+board.Key(row), shift(t.Parent)[0], shift(t.After...), shift(t.Related...)
	return &t
}

// upTo is a board without the tickets that were filed after a key.
type upTo struct {
	board.Tickets
	last board.Key
}

func (u upTo) Lookup(key board.Key) *board.Ticket {
	if key > u.last {
		return nil
	}
	return u.Tickets.Lookup(key)
}
