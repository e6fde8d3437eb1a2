package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

const (
	finishedRow = `{"title": "Rebuild the search index for a shard", "run": "true"}` + "\n"
	// Half wait for a person, and half for a host with a label.
	openRows = `{"title": "Reject negative quantities in the cart", "accept": ["A test covers it"], "mode": "auto"}` + "\n" +
		`{"title": "Train the ranking model", "run": "./train.sh", "needs": ["gpu"]}` + "\n"
)

// fill runs some tickets to their end, so many at a time, and then files some that stay open.
func (f *fleet) fill(ctx context.Context, finished, atOnce, open int) (err error) {
	for ; finished > 0 && err == nil; finished -= atOnce {
		if _, err = f.http[0].Import(ctx, strings.NewReader(strings.Repeat(finishedRow, atOnce))); err == nil {
			err = f.drain(ctx)
		}
	}
	if err == nil {
		_, err = f.http[0].Import(ctx, strings.NewReader(strings.Repeat(openRows, open/2)))
	}
	return err
}

func smallBoard(ctx context.Context, f *fleet) error {
	if err := f.fill(ctx, 10, 10, 10); err != nil {
		return err
	}
	return f.reviews(ctx, "10 open and 10 finished")
}

// largeBoard really runs the tickets that it needs finished, which takes minutes.
func largeBoard(ctx context.Context, f *fleet) error {
	const size = "10,000 open and 100,000 finished"
	if err := f.fill(ctx, 100_000, 10_000, 10_000); err != nil {
		return err
	}
	hosts, err := f.idle(ctx)
	if err != nil {
		return err
	}
	costliest("An idle host, "+size, hosts)
	return f.reviews(ctx, size)
}

// burst is largeBoard with all of the finished tickets open at once, which leaves the heap in more pieces.
func burst(ctx context.Context, f *fleet) error {
	if err := f.fill(ctx, 100_000, 100_000, 10_000); err != nil {
		return err
	}
	hosts, err := f.idle(ctx)
	if err == nil {
		costliest("The same, where those 100,000 were all open at once", hosts)
	}
	return err
}

func importing(ctx context.Context, f *fleet) error {
	times, err := repeat(1, func(int) error {
		_, err := f.http[0].Import(ctx, strings.NewReader(strings.Repeat(openRows, 50_000)))
		return err
	})
	row("An import of 100,000 tickets", ms(times.at(50)))
	return err
}

// reviews times from before a delivery is sent until its sender hears that the review has been filed.
func (f *fleet) reviews(ctx context.Context, size string) error {
	times, err := collect(200, func(i int) (time.Duration, error) {
		api := f.http[i%3]
		t, _, err := api.Add(ctx, board.Draft{Title: "to review", Mode: "auto"})
		if err == nil {
			_, err = api.Change(ctx, client.Claim, t.Key, wire.Conditions{})
		}
		if err != nil {
			return 0, err
		}
		time.Sleep(20 * time.Millisecond)
		began := time.Now()
		if _, err := api.Change(ctx, client.Deliver, t.Key, wire.DeliverRequest{Report: board.Report{Conclusion: "Done."}}); err != nil {
			return 0, err
		}
		var took time.Duration
		err = api.Events(ctx, client.EventFilter{Ticket: t.Key, Follow: true}, func(e wire.Event) error {
			if e.Name != string(board.TicketReviewing) {
				return nil
			}
			took = time.Since(began)
			return io.EOF
		})
		if took > 0 {
			err = nil
		}
		return took, err
	})
	if err == nil {
		row("A delivery to its review, "+size, fmt.Sprintf("p50 %s, p99 %s", ms(times.at(50)), ms(times.at(99))))
	}
	return err
}
