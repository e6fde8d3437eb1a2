package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"muster/cluster"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/runner/secret"
	"muster/internal/tickets"
	"muster/ownership"
	"muster/store"
)

// Manager is a host's part in the fleet's connections.
type Manager struct {
	Node     *cluster.Node
	Store    *store.Store
	Tickets  *tickets.Service
	Vault    *secret.Vault
	Log      *slog.Logger
	Adapters map[string]Adapter

	mu      sync.Mutex
	polling map[string]*polling
}

// polling is a syncer that is running.
type polling struct {
	*syncer
	stop func()
}

// Run polls the connections that this worker owns, until ctx ends.
func (m *Manager) Run(ctx context.Context) error {
	defer m.stopUnless(func(*syncer) bool { return false })
	var ownedSince map[string]time.Time
	for ctx.Err() == nil {
		var again <-chan time.Time
		changed := m.Node.Changed()
		connections, chores := m.Store.Connections(), m.Node.View().Chores()
		m.stopUnless(func(s *syncer) bool { return m.current(s, connections) })
		owned := map[string]time.Time{}
		for _, c := range connections {
			// A poller keeps its connection for as long as it can, since its successor starts with a full pass.
			holder := m.Store.Poller(c.Name).Host
			if m.syncer(c.Name) != nil || holder != m.Node.Name && (chores.Has(holder) || chores.Owner("tracker/"+c.Name) != m.Node.Name) {
				continue
			}
			owned[c.Name] = cmp.Or(ownedSince[c.Name], time.Now())
			again = time.After(time.Second / 2)
			if holder == "" || holder == m.Node.Name || time.Since(owned[c.Name]) > ownership.Patience {
				if err := m.start(ctx, *c, holder); err != nil && m.Store.Contact().InTouch {
					m.Log.Debug("a connection could not be taken up", "connection", c.Name, "cause", err)
				}
			}
		}
		ownedSince = owned
		select {
		case <-ctx.Done():
		case <-changed:
		case <-again:
		}
	}
	return ctx.Err()
}

// current reports whether a syncer still has the fence, and the terms that it was started with.
func (m *Manager) current(s *syncer, connections []*ledger.Connection) bool {
	for _, c := range connections {
		if *c == s.Connection {
			return s.holds(m.Store.Poller(c.Name)) && (s.forge != nil) == (m.Store.Forge(c.Project) == c)
		}
	}
	return false
}

func (m *Manager) syncer(name string) *polling {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.polling[name]
}

func (m *Manager) stopUnless(keep func(*syncer) bool) {
	m.mu.Lock()
	var ended []*polling
	for name, p := range m.polling {
		if !keep(p.syncer) {
			ended = append(ended, p)
			delete(m.polling, name)
		}
	}
	m.mu.Unlock()
	for _, p := range ended {
		p.stop()
	}
}

// start claims a connection from the host that was seen to have it.
func (m *Manager) start(ctx context.Context, c ledger.Connection, from string) (err error) {
	s := &syncer{
		Manager: m, Connection: c, woken: make(chan struct{}, 1),
		seen: map[string]sighting{}, putOff: map[string]error{}, blocks: map[string]map[string]bool{}, chores: map[task]chore{}, judged: map[board.Key]board.Version{},
	}
	if s.tracker, s.line, err = m.open(c, ""); err != nil {
		return err
	} else if first := m.Store.Forge(c.Project); first != nil && first.Name == c.Name {
		s.forge = s.tracker.(Forge)
	}
	err = m.Store.Update(ctx, func(change *ledger.Change) error {
		was, _ := ledger.Get(change, ledger.PollerKey(c.Name)) // one that cannot be read is replaced
		if was == nil {
			was = &ledger.Poller{}
		} else if was.Host != from {
			return errSuperseded
		}
		s.fence = ledger.Poller{Host: m.Node.Name, Generation: was.Generation + 1}
		was.Host, was.Generation = s.fence.Host, s.fence.Generation
		ledger.Put(change, ledger.PollerKey(c.Name), was)
		change.Tell(board.Event{Name: board.TrackerPolled, Time: time.Now(), Actor: board.HostActor(m.Node.Name), Host: m.Node.Name, Message: "polls " + c.Name})
		return nil
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = s.run(ctx) }) // it ends only when it is stopped or superseded
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.polling == nil {
		m.polling = map[string]*polling{}
	}
	m.polling[c.Name] = &polling{s, func() { cancel(); running.Wait() }}
	return nil
}

// open makes a connection's adapter, with a token or else with its secret's.
func (m *Manager) open(c ledger.Connection, token string) (Tracker, *line, error) {
	adapter, known := m.Adapters[c.Tracker]
	api, err := url.Parse(c.API)
	if !known || err != nil {
		return nil, nil, errors.Join(fmt.Errorf("this version cannot reach %s at %s", c.Tracker, c.API), err)
	}
	adapter.Gap = min(adapter.Gap, c.Every)
	l := &line{adapter: adapter, host: api.Host, quotas: map[string]Quota{}, resolve: func(ctx context.Context) (string, error) {
		if token != "" {
			return token, nil
		}
		value, err := m.Vault.Resolve(ctx, c.Secret)
		if value == "" {
			err = cmp.Or(err, fmt.Errorf("the secret %s has no value on this host", c.Secret))
		}
		return value, err
	}}
	t, err := adapter.Open(c, &http.Client{Transport: l, Timeout: requestLimit})
	return t, l, err
}

// Usage is what one connection has asked of its service, from this host.
type Usage struct {
	Connection string
	Requests   int
	Quotas     []Quota
}

// Usage lists that for the connections that this host polls.
func (m *Manager) Usage() (all []Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, p := range m.polling {
		requests, quotas := p.line.usage()
		all = append(all, Usage{name, requests, quotas})
	}
	return all
}
