package sim

import (
	"maps"
	"slices"
	"sort"
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/internal/ledger"
	"muster/ownership"
)

// authority is the ledger. It keeps every version of every record, so that a replica is only a revision.
type authority struct {
	records map[string][]ledger.Entry
	tickets map[board.Key][]ticketVersion
	head    *replica
	events  []board.Event
}

type ticketVersion struct {
	*board.Ticket
	at ledger.Revision
}

// replica is the ledger as of one commit.
type replica struct {
	*authority
	revision ledger.Revision
	next     *replica
	changed  []board.Key // by that commit
	hosts    []*ownership.Host
	running  map[string][]*board.Ticket
	open     int
}

func newAuthority() *authority {
	a := &authority{records: map[string][]ledger.Entry{}, tickets: map[board.Key][]ticketVersion{}}
	a.head = &replica{authority: a, running: map[string][]*board.Ticket{}}
	return a
}

// commit applies a change if all that it read is still so, and returns its events.
func (a *authority) commit(c *ledger.Change) (events []board.Event, err error) {
	for read := range c.Reads() {
		if now, _ := a.head.read(read.Key); now.Version != read.Version {
			return nil, ledger.ErrStale
		}
	}
	was := a.head
	a.head = &replica{authority: a, revision: was.revision + 1, hosts: was.hosts, running: was.running, open: was.open}
	writes := c.Writes()
	sort.Slice(writes, func(i, j int) bool { return writes[i].Key < writes[j].Key })
	for _, e := range writes {
		switch kind, name := ledger.Split(e.Key); kind {
		case ledger.LogKind:
			events = decoded[ledger.Log](e).Events
			continue
		case ledger.HostKind:
			a.head.putHost(name, decoded[ownership.Host](e))
		case ledger.TicketKind:
			a.head.putTicket(decoded[board.Ticket](e))
		}
		e.Version = a.head.revision
		a.records[e.Key] = append(a.records[e.Key], e)
	}
	was.next, a.events = a.head, append(a.events, events...)
	return events, nil
}

func decoded[T ledger.Record](e ledger.Entry) *T {
	record, err := ledger.Decode[T](e.Value)
	if err != nil {
		panic(err)
	}
	return record
}

func (r *replica) putHost(name string, h *ownership.Host) {
	r.hosts = slices.Clone(r.hosts)
	if i := slices.IndexFunc(r.hosts, func(h *ownership.Host) bool { return h.Name == name }); i >= 0 {
		r.hosts[i] = h
	} else {
		r.hosts = append(r.hosts, h)
	}
}

func (r *replica) putTicket(t *board.Ticket) {
	was := r.Lookup(t.Key)
	if was != nil && was.Fence.Held() || t.Fence.Held() {
		r.running = maps.Clone(r.running)
	}
	if was != nil && was.Fence.Held() {
		r.running[was.Fence.Host] = slices.DeleteFunc(slices.Clone(r.running[was.Fence.Host]), func(u *board.Ticket) bool { return u.Key == t.Key })
	}
	if t.Fence.Held() {
		r.running[t.Fence.Host] = append(slices.Clip(r.running[t.Fence.Host]), t)
	}
	r.open += busy(t) - busy(was)
	r.changed, r.tickets[t.Key] = append(r.changed, t.Key), append(r.tickets[t.Key], ticketVersion{t, r.revision})
}

// busy is 1 for a ticket that waits for a host or has one.
func busy(t *board.Ticket) int {
	if t != nil && (t.Status == board.Todo || t.Status == board.InProgress) {
		return 1
	}
	return 0
}

func (r *replica) read(key string) (ledger.Entry, error) {
	for _, e := range slices.Backward(r.records[key]) {
		if e.Version <= r.revision {
			return e, nil
		}
	}
	return ledger.Entry{Key: key}, nil
}

func (r *replica) host(name string) *ownership.Host {
	if i := slices.IndexFunc(r.hosts, func(h *ownership.Host) bool { return h.Name == name }); i >= 0 {
		return r.hosts[i]
	}
	return nil
}

func (r *replica) Lookup(key board.Key) *board.Ticket {
	for _, v := range slices.Backward(r.tickets[key]) {
		if v.at <= r.revision {
			return v.Ticket
		}
	}
	return nil
}

func (r *replica) Status(key board.Key) board.Status {
	if t := r.Lookup(key); t != nil {
		return t.Status
	}
	return ""
}

func (r *replica) OpenTicket(key board.Key) *board.Ticket {
	if t := r.Lookup(key); t != nil && !t.Status.Finished() {
		return t
	}
	return nil
}

func (r *replica) FreeSlots() map[string]int {
	free := make(map[string]int, len(r.hosts))
	for _, h := range r.hosts {
		free[h.Name] = max(0, h.Slots-len(r.running[h.Name]))
	}
	return free
}

func (*replica) Project(string) *project.Project { return nil }
func (*replica) Purse(time.Time) board.Purse     { return board.Purse{Caps: board.DefaultCaps} }
func (*replica) Hidden(board.Key) bool           { return false }
func (*replica) Staged(board.Key) *board.Ticket  { return nil }
