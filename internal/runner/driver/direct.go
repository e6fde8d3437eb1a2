package driver

import (
	"cmp"
	"context"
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
	tree, err := d.checkout(ctx, d.Work.Branch(), cmp.Or(at[0], base), base)
	if err != nil {
		return board.Ending{}, err
	}
	brief := d.brief(ctx, d.Work, base)
	brief.Phase, brief.Of, brief.Matter, brief.Trouble = project.Direct, d.Work.Key.String(), string(d.Ticket.Consult.Matter), d.Ticket.Body
	s, err := d.turn(ctx, tree, brief, nil)
	end := succeeded("it has had its say")
	end.Output = head(strings.TrimSpace(s.text), 4<<10)
	return end, err
}
