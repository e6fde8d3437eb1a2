package main

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) edit() *cobra.Command {
	var (
		r           wire.EditRequest
		env, labels []string
	)
	cmd := &cobra.Command{
		Use: "edit KEY", Short: "Change a ticket's fields, baseline or relations",
		Long: `Change an open ticket. What is not named stays, and an empty value clears a field. A run
that has started keeps what it was given. The baseline is locked while the ticket is in review.`,
		Example: `  muster edit T-12 --priority high --accept "An empty cart totals 0"
  muster edit T-12 --drop-accept 2 --reason "That moved to T-15."
  muster edit T-12 --parent T-3 --after T-9 --assign ""`,
	}
	f := cmd.Flags()
	texts := []struct {
		flag, help string
		field      **string
	}{
		{"title", "its title", &r.Title}, {"body", "its description", &r.Body}, {"priority", "urgent, high, medium or low", &r.Priority},
		{"mode", "off, auto or human; an agent may only tighten it", &r.Mode}, {"assign", "who is to claim it", &r.Assign},
		{"run", "its command", &r.Run}, {"review", "the reviewer's command; an open review is replaced", &r.Review},
		{"reviewer", "who is to review it; an open review is replaced", &r.Reviewer}, {"dir", "where to run it", &r.Dir},
		{"timeout", "the limit on one run", &r.Timeout}, {"parent", "its epic", &r.Parent},
	}
	for _, text := range texts {
		f.String(text.flag, "", text.help)
	}
	f.StringSliceVar(&labels, "needs", nil, "the labels that the host must have, in place of those it has")
	f.StringArrayVar(&env, "env", nil, "NAME=VALUE to set (repeatable)")
	f.StringSliceVar(&r.DropEnv, "drop-env", nil, "a variable to remove")
	f.StringArrayVar(&r.Accept, "accept", nil, "an item to add to the baseline (repeatable)")
	f.IntSliceVar(&r.DropAccept, "drop-accept", nil, "the number of an item to remove; it takes a person, and a --reason")
	f.StringSliceVar(&r.After, "after", nil, "a dependency to add")
	f.StringSliceVar(&r.DropAfter, "drop-after", nil, "a dependency to remove")
	f.StringSliceVar(&r.Related, "related", nil, "a ticket to relate it to")
	f.StringSliceVar(&r.DropRelated, "drop-related", nil, "a relation to remove")
	f.StringVar(&r.Reason, "reason", "", "why, for its history")
	completeWith(cmd, "priority", board.Priorities...)
	completeWith(cmd, "mode", board.Modes...)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		err := errors.New("edit needs something to change")
		f.Visit(func(flag *pflag.Flag) {
			if !slices.Contains([]string{"reason", "generation", "if-version", "json", "data-dir"}, flag.Name) {
				err = nil
			}
		})
		return err
	}
	return a.changes(cmd, &r.Conditions, func([]string) (_ wire.Change, err error) {
		for _, text := range texts {
			if f.Changed(text.flag) {
				*text.field = new(f.Lookup(text.flag).Value.String())
			}
		}
		if f.Changed("needs") {
			r.Needs = new(append([]string{}, labels...))
		}
		var d board.Draft
		if problems := d.SetEnv(env...); len(problems) > 0 {
			return nil, board.Invalid(problems).Try("muster edit --help")
		}
		if r.Env = d.Env; r.Dir != nil && *r.Dir != "" {
			*r.Dir, err = filepath.Abs(*r.Dir)
		}
		return r, err
	})
}
