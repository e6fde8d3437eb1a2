package tracker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/runner/secret"
)

const (
	// stepEvery is how many polls go by for each request of a pass but the first. So no number of tickets costs an idle hour more.
	stepEvery = 6
	// alertAfter is how many polls' time a trouble lasts before people are told.
	alertAfter = 30
	longRetry  = 15 * time.Minute
)

var (
	errSuperseded = errors.New("another host polls now")
	errLedger     = errors.New("the ledger is away")
)

// task is one side of a ticket: its issue, or its pull request.
type task struct {
	key  board.Key
	pull bool
}

type chore struct {
	at       time.Time
	changed  bool // the other end may have
	failures int
	denial   error // the token may not do it
}

// queued is a ticket whose issue lacks only the label that says so.
type queued struct {
	key board.Key
	at  time.Time
}

// syncer is one connection on the host that polls it. One goroutine, in run, holds all of its state.
type syncer struct {
	*Manager
	ledger.Connection
	fence   ledger.Poller
	tracker Tracker
	forge   Forge // nil unless it has its project's pull requests
	line    *line
	woken   chan struct{}

	since                      time.Time
	seen                       map[string]sighting
	blocks                     map[string]map[string]bool // the issues that each one blocks
	putOff                     map[string]error           // issues that each poll reads again, and why
	pass                       pass
	chores                     map[task]chore
	leisure                    []queued
	judged                     map[board.Key]board.Version // at which each pull request was last looked at
	polled, nextPoll, nextStep time.Time
	secrets                    secret.Values
	failures                   int
}

func (s *syncer) holds(p ledger.Poller) bool {
	return p.Host == s.fence.Host && p.Generation == s.fence.Generation
}

func (s *syncer) mask(text string) string { return string(s.secrets.Mask([]byte(text))) }

// later has a task done within a time, with a look at the other end.
func (s *syncer) later(t task, within time.Duration) {
	c, waiting := s.chores[t]
	if at := time.Now().Add(within); !waiting || at.Before(c.at) && c.failures == 0 {
		c.at = at
	}
	c.changed = true
	s.chores[t] = c
}

// shows reports whether a ticket's issue is this connection's.
func (s *syncer) shows(t *board.Ticket) bool {
	if t.Origin == nil {
		return false
	}
	link := s.Store.Link(t.Origin.ID)
	return link != nil && link.Connection == s.Name
}

// notice takes note of a ticket that has changed.
func (s *syncer) notice(t *board.Ticket) {
	if t != nil && t.Subject() != 0 {
		t = s.Store.Lookup(t.Subject())
	}
	if t == nil {
		return
	}
	for side, ours := range map[task]bool{{t.Key, false}: s.shows(t), {t.Key, true}: s.forge != nil && t.Project == s.Project} {
		if c, waiting := s.chores[side]; ours && (!waiting || c.failures == 0 && (!c.changed || s.judged[t.Key] != t.Version)) {
			c.at = time.Now()
			s.chores[side] = c
		}
	}
}

func (s *syncer) run(ctx context.Context) error {
	changes := s.Store.Subscribe()
	defer changes.Close()
	for t := range s.Store.OpenTickets(0) {
		s.notice(t)
	}
	for _, link := range s.Store.Unsettled() {
		s.notice(s.Store.Lookup(link.Ticket))
	}
	for ctx.Err() == nil {
		for key := range changes.Take() {
			s.notice(s.Store.Lookup(key))
		}
		job, at := s.choose(time.Now())
		if until := s.line.throttled(); until.After(at) {
			at = until
		}
		if !at.After(time.Now()) {
			s.secrets = s.Vault.Known(ctx)
			if err := job(ctx); errors.Is(err, errSuperseded) {
				return err
			}
			continue
		}
		select {
		case <-ctx.Done():
		case <-changes.Wake:
		case <-s.woken:
			s.hurry()
		case <-time.After(time.Until(at)):
		}
	}
	return ctx.Err()
}

// hurry follows a webhook, which is only a reason to look sooner.
func (s *syncer) hurry() {
	soon := s.polled.Add(min(s.Every, 2*time.Second))
	if s.failures == 0 && soon.Before(s.nextPoll) && s.line.above(0.5) {
		s.nextPoll = soon
		for t, c := range s.chores {
			if t.pull && c.changed && time.Until(c.at) > s.Every {
				s.later(t, s.Every)
			}
		}
	}
}

// choose returns the job that is due first. A poll goes ahead of all the rest.
func (s *syncer) choose(now time.Time) (job func(context.Context) error, at time.Time) {
	job, at = s.doStep, s.nextStep
	consider := func(other func(context.Context) error, due time.Time) {
		if due.Before(at) {
			job, at = other, due
		}
	}
	var first task
	for t, c := range s.chores {
		if first.key == 0 || c.at.Before(s.chores[first].at) {
			first = t
		}
		if !c.at.After(now) && len(s.chores) > FetchSize { // in a crowd, any that is due will do
			first = t
			break
		}
	}
	if first.key != 0 {
		consider(func(ctx context.Context) error { return s.doChore(ctx, first) }, s.chores[first].at)
	}
	if len(s.leisure) > 0 && at.After(now) && s.line.above(0.5) && s.line.mayWrite(1./3) {
		consider(s.doLeisure, s.leisure[0].at)
	}
	if s.since.IsZero() {
		return job, at
	} else if !s.nextPoll.After(now) {
		return s.doPoll, now
	}
	consider(s.doPoll, s.nextPoll)
	return job, at
}

// backoff doubles at every third failure, since one try is several requests and any of them may be unlucky.
func (s *syncer) backoff(failures int) time.Duration {
	return min(s.Every<<min(failures/3, 12), longRetry)
}

func (s *syncer) doPoll(ctx context.Context) error {
	s.polled, s.nextPoll = time.Now(), time.Now().Add(s.Every)
	if !s.line.above(reserve) {
		return nil
	}
	err := s.poll(ctx)
	for _, c := range s.chores {
		err = cmp.Or(err, c.denial)
	}
	if s.pass.failed >= 3 { // more than bad luck
		err = cmp.Or(err, s.pass.failure)
	}
	err = s.report(ctx, err)
	s.nextPoll = s.polled.Add(min(s.backoff(s.failures), stepEvery*s.Every))
	return err
}

func (s *syncer) doStep(ctx context.Context) error {
	s.nextStep = time.Now().Add(s.Every)
	if !s.line.above(2 * reserve) {
		return nil
	}
	before, _ := s.line.usage()
	first := s.pass.count == 0
	err := s.step(ctx)
	after, _ := s.line.usage()
	if s.pass.failed, s.pass.failure = s.pass.failed+1, err; err == nil {
		s.pass.failed = 0
	}
	switch {
	case err != nil && s.since.IsZero():
		err = s.report(ctx, err)
		s.nextStep = time.Now().Add(min(s.backoff(s.failures), stepEvery*s.Every))
	case err == nil && first && s.pass.count == 0:
		s.nextStep = time.Now()
	case err != nil:
		s.Log.Warn("a step of the full pass failed, and will be tried again", "cause", err)
		s.nextStep = time.Now().Add(stepEvery * s.Every)
	default:
		s.nextStep = time.Now().Add(time.Duration(max(2, after-before)) * stepEvery * s.Every)
	}
	return err
}

func (s *syncer) doChore(ctx context.Context, t task) (err error) {
	c := s.chores[t]
	delete(s.chores, t)
	if t.pull {
		err = s.tend(ctx, t.key, c.changed)
	} else {
		err = s.show(ctx, t.key, false)
	}
	return s.retry(ctx, t, c, err)
}

func (s *syncer) doLeisure(ctx context.Context) error {
	key := s.leisure[0].key
	s.leisure = s.leisure[1:]
	return s.retry(ctx, task{key: key}, chore{}, s.show(ctx, key, true))
}

func (s *syncer) retry(ctx context.Context, t task, c chore, err error) error {
	if err != nil && ctx.Err() == nil {
		if c.failures == 0 {
			s.Log.Warn("the tracker could not be brought up to date, which will be tried again", "ticket", t.key, "cause", err)
		}
		c = chore{at: time.Now().Add(s.backoff(c.failures)), changed: true, failures: c.failures + 1}
		if fault, ok := errors.AsType[*Fault](err); ok && fault.Trouble == Denied {
			c.at, c.denial = time.Now().Add(stepEvery*s.Every), err
		}
		s.chores[t] = c
	} else if s.Store.OpenTicket(t.key) == nil {
		delete(s.judged, t.key)
	}
	return err
}
