package driver

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"muster/internal/board"
	"muster/internal/board/project"
)

// direct asks the director about a ticket. It sees the ticket's branch, and can change nothing.
func (d *driver) direct(ctx context.Context) (board.Ending, error) {
	base, at, err := d.fetchBase(ctx, "refs/heads/"+d.Work.Branch())
	if err != nil {
		return board.Ending{}, err
	}
	tree, err := d.cache.Checkout(ctx, filepath.Join(d.dir, "repo"), d.Policy, d.Work.Branch(), cmp.Or(at[0], base), d.Project.Base, base)
	if err != nil {
		return board.Ending{}, err
	}
	brief := d.brief(ctx, d.Work, base)
	brief.Phase, brief.Of, brief.Matter, brief.Trouble = project.Direct, d.Work.Key.String(), string(d.Ticket.Consult.Matter), d.Ticket.Body
	s, err := d.turn(ctx, tree, brief, nil)
	end := board.Ending(ending(board.Succeeded, "it has had its say"))
	end.Output = head(strings.TrimSpace(s.text), 4<<10)
	return end, err
}
