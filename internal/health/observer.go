package health

import (
	"context"
	"crypto/x509"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"muster/cluster"
	"muster/config"
	"muster/internal/archive"
	"muster/internal/board"
	"muster/internal/health/otlp"
	"muster/internal/ledger"
	"muster/internal/tickets"
	"muster/internal/tracker"
	"muster/store"
)

// Observer keeps a host's health. Its zero state is ready once the exported fields are set.
type Observer struct {
	Settings  *config.Settings
	Node      *cluster.Node
	Store     *store.Store
	Tickets   *tickets.Service
	Trackers  *tracker.Manager
	Archivist *archive.Archivist
	Exporter  *otlp.Exporter
	Log       *slog.Logger
	// Cert returns the API's certificate or nil, and why its files could not last be read.
	Cert func() (*x509.Certificate, error)
	// Deal returns [Scene.Dealt].
	Deal func() map[board.Key]string
	// Stuck returns what the watchdog has found, or "".
	Stuck func() string

	survey   atomic.Pointer[Survey]
	looking  sync.Mutex
	memory   Memory
	heard    ledger.Revision
	shadowed map[Notice]bool
}

// Run looks over the board now and then, repairs what it may, and hands each result to judged, until ctx ends.
func (o *Observer) Run(ctx context.Context, judged func(context.Context, []Check)) error {
	l := o.Settings.Limits
	every := min(30*time.Second, min(l.Dispatch, l.Phase, l.Triage, l.Pull, l.Repull)/4)
	o.looking.Lock()
	o.heard = o.Store.Revision()
	o.looking.Unlock()
	for {
		facts, wait := o.Look(), every
		if facts.At.IsZero() { // as until the ledger first answers
			wait = min(every, time.Second)
		}
		checks := facts.Checks()
		o.repair(ctx, checks)
		judged(ctx, checks)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

// Look is Facts with a fresh survey.
func (o *Observer) Look() Facts {
	o.looking.Lock()
	defer o.looking.Unlock()
	s := o.Store
	if !s.Contact().InTouch { // no wait counts while nothing could have ended it
		o.memory.seen = nil
		return o.Facts()
	}
	o.heard, _ = s.EachEvent(o.heard, 0, func(e store.Event) error { // after a failure, the next look goes on from there
		o.memory.Hear(e.Event, o.Settings.Limits.Events)
		return nil
	})
	o.survey.Store(new(o.memory.Look(Scene{
		Self: o.Node.Name, Open: s.OpenTickets(0), Tickets: s, Rosters: o.Node.View().Rosters, Runs: s.Runs(),
		Dealt: o.Deal(), PhaseBegan: o.phaseBegan, Missing: len(o.Archivist.Missing()),
	}, o.Settings.Limits.Events, time.Now())))
	return o.Facts()
}

func (o *Observer) phaseBegan(t *board.Ticket) time.Time {
	began := t.LastRun().Started
	events, _ := o.Store.History(0, t.Key) // without them the phase only seems older
	for _, e := range events {
		if e.Name == board.TicketPhase && e.Time.After(began) {
			began = e.Time
		}
	}
	return began
}
