package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A figure is the median of so many calls, or of as many as begin within a time.
const mostCalls, callsFor = 11, time.Second

// fillLarge makes a board of 10,000 open tickets and 90,000 finished. To run them all would take minutes,
// so 5,000 run and the rest are filed as canceled, which gives those no runs and no events of their own.
func (d *desk) fillLarge(ctx context.Context) error {
	const (
		body     = `"body": "The nightly job takes 40 minutes, and most of that is spent on shards that have not changed. Rebuild only those that have.", "accept": ["A test covers it"]`
		canceled = `{"title": "Rebuild the search index for a shard", "status": "canceled", ` + body + "}\n"
		blocked  = `{"title": "Choose a payment provider", "status": "blocked", "reason": "It needs a decision.", ` + body + "}\n"
	)
	if _, err := d.host.API.Import(ctx, strings.NewReader(strings.Repeat(canceled, 85_000))); err != nil {
		return err
	} else if err := d.fill(ctx, 5000, 5000, 9500); err != nil {
		return err
	}
	_, err := d.host.API.Import(ctx, strings.NewReader(strings.Repeat(blocked, 500)))
	return err
}

// interfaces times every command, route, tool and view, on a board that starts with three finished tickets and on a large one.
func interfaces(ctx context.Context, f *fleet) error {
	root := f.dir
	empty, err := f.timeAll(ctx, filepath.Join(root, "empty"), func(*desk, context.Context) error { return nil })
	if err != nil {
		return err
	}
	large, err := f.timeAll(ctx, filepath.Join(root, "large"), (*desk).fillLarge)
	if err != nil {
		return err
	}
	fmt.Print("\n| In ms: an empty board / 100,000 tickets | Command or page | HTTP | MCP |\n|---|---|---|---|\n")
	for i, op := range operations {
		cells := make([]string, len(large.times[i]))
		for way, took := range large.times[i] {
			if took > 0 {
				cells[way] = figure(empty.times[i][way]) + " / " + figure(took)
			}
		}
		row(op.label(), strings.Join(cells, " | "))
	}
	fmt.Print("\n", large.account)
	return errors.Join(empty.failures, large.failures)
}

func figure(d time.Duration) string {
	if d < 10*time.Millisecond {
		return fmt.Sprintf("%.1f", d.Seconds()*1000)
	}
	return fmt.Sprint(d.Milliseconds())
}

func (op operation) label() string {
	text := strings.NewReplacer("$ran", "KEY", "$landed", "KEY", "$key", "KEY", "$host", "NAME", "$dir/", "").Replace(cmp.Or(op.command, op.route, op.view))
	text, _, _ = strings.Cut(text, " --project")
	return strings.TrimSuffix("`"+text+"`, "+op.note, ", ")
}

// medians are an operation's as a command or a view, over HTTP, and over MCP.
type medians [3]time.Duration

// round is the figures of one board. An operation that fails does not cost those of the others.
type round struct {
	times    []medians // as the operations are listed
	account  string
	failures error
}

func (f *fleet) timeAll(ctx context.Context, dir string, fill step) (r round, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d, err := f.sit(ctx, dir, fill)
	if err != nil {
		return r, err
	}
	offer, err := d.offer(ctx)
	if err != nil {
		return r, err
	}
	var tools []string
	for _, op := range operations {
		tools = append(tools, offer.cover(ctx, d, op))
	}
	if r.account, err = offer.account(); err != nil {
		return r, err
	}
	for i, op := range operations {
		m, err := d.time(ctx, op, tools[i])
		if r.times = append(r.times, m); err != nil {
			r.failures = errors.Join(r.failures, fmt.Errorf("%s, on the %s board: %w", op.label(), filepath.Base(dir), err))
		}
	}
	return r, nil
}

func (d *desk) time(ctx context.Context, op operation, tool string) (m medians, err error) {
	whole := func(call func() error) func() (time.Duration, error) {
		return func() (time.Duration, error) {
			began := time.Now()
			err := call()
			return time.Since(began), err
		}
	}
	for _, way := range []struct {
		column int
		given  string
		trial  func() (time.Duration, error)
	}{
		{0, op.view, func() (time.Duration, error) { return d.load(op.view, op.selector) }},
		{0, op.command, whole(func() error { return d.run(ctx, op.command) })},
		{1, op.route, whole(func() error { return d.request(ctx, op.route, op.body) })},
		{2, tool, whole(func() error { return d.call(ctx, tool, op.route, op.body) })},
	} {
		if way.given != "" && err == nil {
			m[way.column], err = d.median(ctx, op, way.trial)
		}
	}
	return m, err
}

func (d *desk) median(ctx context.Context, op operation, trial func() (time.Duration, error)) (time.Duration, error) {
	var times sample
	for began := time.Now(); len(times) == 0 || !op.once && len(times) < mostCalls && time.Since(began) < callsFor; {
		if op.before != nil {
			if err := op.before(d, ctx); err != nil {
				return 0, err
			}
		}
		took, err := trial()
		if err != nil {
			return 0, err
		}
		times = append(times, took)
	}
	slices.Sort(times)
	return times.at(50), nil
}
