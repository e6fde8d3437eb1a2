package tickets

import (
	"iter"
	"slices"

	"muster/internal/board"
)

// Exported is one row of a file that Import reads back.
type Exported struct {
	Key board.Key `json:"key" doc:"Its key here, by which later rows name it. An import gives it a new one."`
	board.Draft
}

// Export returns what would file some open tickets afresh, along with the open tickets that
// they need, each after those that it names. Claims, evidence and history stay behind, and so
// do reviews. A canceled dependency comes too, since without it the ticket would start.
func Export(selected iter.Seq[*board.Ticket], tickets board.Tickets) (rows []Exported) {
	seen, written := map[board.Key]bool{}, map[board.Key]bool{}
	absent := func(key board.Key) bool { return !written[key] }
	var visit func(t *board.Ticket)
	visit = func(t *board.Ticket) {
		if t == nil || seen[t.Key] || t.Subject() != 0 && t.Status != board.Canceled || t.Status == board.Done {
			return
		}
		seen[t.Key] = true
		d := board.Draft{Title: t.Title, Status: string(board.Canceled)}
		if t.Status != board.Canceled {
			d = draftOf(t)
			for _, key := range t.After {
				if tickets.Status(key) != board.Done {
					visit(tickets.Lookup(key))
				}
			}
			if d.Parent = ""; t.Parent != 0 && !tickets.Status(t.Parent).Finished() {
				if visit(tickets.Lookup(t.Parent)); written[t.Parent] {
					d.Parent = t.Parent.String()
				}
			}
			d.After, d.Related = board.Names(slices.DeleteFunc(slices.Clone(t.After), absent)), board.Names(slices.DeleteFunc(slices.Clone(t.Related), absent))
		}
		rows, written[t.Key] = append(rows, Exported{t.Key, d}), true
	}
	for t := range selected {
		visit(t)
	}
	return rows
}

func draftOf(t *board.Ticket) board.Draft {
	d := t.Draft()
	d.Backlog = t.Status == board.Backlog || t.Status == board.Blocked && t.Kind == board.Epic // which cannot start blocked
	if t.Status == board.Blocked && t.Kind == board.Task {
		d.Status, d.Reason = string(board.Blocked), board.Holdup(t, nil).Message
	}
	return d
}
