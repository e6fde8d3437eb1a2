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
	tickets []versions[*board.Ticket]            // by key
	running map[string]versions[[]*board.Ticket] // by host
	seats   map[string]int                       // each host's place in a replica's list
	written int                                  // bytes
	head    *replica
	events  []board.Event
}

// versions is every value that something has had, the oldest first.
type versions[T *board.Ticket | []*board.Ticket] []version[T]

type version[T *board.Ticket | []*board.Ticket] struct {
	value T
	since ledger.Revision
}

func (all versions[T]) at(revision ledger.Revision) T {
	for _, v := range slices.Backward(all) {
		if v.since <= revision {
			return v.value
		}
	}
	return nil
}

func (all versions[T]) with(value T, since ledger.Revision) versions[T] {
	return append(all, version[T]{value, since})
}

// replica is the ledger as of one commit.
type replica struct {
	*authority
	revision ledger.Revision
	next     *replica
	changed  []board.Key // by that commit
	hosts    []*ownership.Host
	edited   []string // the hosts whose records that commit wrote
	open     int
}

func newAuthority() *authority {
	a := &authority{seats: map[string]int{}, records: map[string][]ledger.Entry{}, running: map[string]versions[[]*board.Ticket]{}}
	a.head = &replica{authority: a}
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
	a.head = &replica{authority: a, revision: was.revision + 1, hosts: was.hosts, open: was.open}
	writes := c.Writes()
	sort.Slice(writes, func(i, j int) bool { return writes[i].Key < writes[j].Key })
	for _, e := range writes {
		a.written += len(e.Key) + len(e.Value)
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
	r.hosts, r.edited = slices.Clone(r.hosts), append(r.edited, name)
	if i, known := r.seats[name]; known {
		r.hosts[i] = h
	} else {
		r.seats[name], r.hosts = len(r.hosts), append(r.hosts, h)
	}
}

func (r *replica) putTicket(t *board.Ticket) {
	was := r.Lookup(t.Key)
	if was != nil && was.Fence.Held() {
		others := slices.DeleteFunc(slices.Clone(r.Running(was.Fence.Host)), func(u *board.Ticket) bool { return u.Key == t.Key })
		r.running[was.Fence.Host] = r.running[was.Fence.Host].with(others, r.revision)
	}
	if t.Fence.Held() {
		r.running[t.Fence.Host] = r.running[t.Fence.Host].with(append(slices.Clip(r.Running(t.Fence.Host)), t), r.revision)
	}
	for len(r.tickets) <= int(t.Key) {
		r.tickets = append(r.tickets, nil)
	}
	r.open += busy(t) - busy(was)
	r.changed, r.tickets[t.Key] = append(r.changed, t.Key), r.tickets[t.Key].with(t, r.revision)
}

// busy is 1 for a ticket that waits for a host or has one.
func busy(t *board.Ticket) int {
	if t != nil && (t.Status == board.Todo || t.Status == board.InProgress || t.Landing != nil) {
		return 1
	}
	return 0
}

func (r *replica) Running(host string) []*board.Ticket { return r.running[host].at(r.revision) }

func (r *replica) read(key string) (ledger.Entry, error) {
	for _, e := range slices.Backward(r.records[key]) {
		if e.Version <= r.revision {
			return e, nil
		}
	}
	return ledger.Entry{Key: key}, nil
}

func (r *replica) host(name string) *ownership.Host {
	if i, known := r.seats[name]; known && i < len(r.hosts) {
		return r.hosts[i]
	}
	return nil
}

func (r *replica) Lookup(key board.Key) *board.Ticket {
	if int(key) >= len(r.tickets) {
		return nil
	}
	return r.tickets[key].at(r.revision)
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

func (*replica) Project(string) *project.Project { return shop }
func (*replica) Purse(time.Time) board.Purse     { return board.Purse{Caps: board.DefaultCaps} }
func (*replica) Hidden(board.Key) bool           { return false }
func (*replica) Staged(board.Key) *board.Ticket  { return nil }

// view is a daemon's replica, with its count of each host's free slots.
type view struct {
	*replica
	free map[string]int
}

func (v view) FreeSlots() map[string]int { return maps.Clone(v.free) }

func (v view) count(name string) {
	if h := v.host(name); h != nil {
		free := h.Slots
		for _, t := range v.Running(name) {
			if t.Landing == nil { // which takes no slot
				free--
			}
		}
		v.free[name] = max(0, free)
	}
}
