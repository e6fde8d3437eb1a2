package store

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/google/btree"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

// view is the part of the ledger that is kept decoded in memory.
type view struct {
	fleet       ledger.Fleet
	seal        *ledger.Seal
	last        board.Key
	hosts       []*ownership.Host // by name; replaced, never changed
	open        *btree.BTreeG[keyed]
	running     map[string]map[board.Key]*board.Ticket // by the host that holds the fence
	unsettled   map[board.Key]*board.Ticket            // finished, with a comment that waits for a response
	finished    map[board.Key]board.Status             // those that have been asked about
	counts      map[board.Status]int
	imports     map[string]Staging
	staged      map[board.Key]*board.Ticket // hidden by an import
	invitations map[string]ledger.Invitation
	alerts      map[string]ledger.Alert
	archive     ledger.Archive
	volumes     []*ledger.Volume // by number; replaced, never changed
	terms
	trackers
	quarantine map[string]error
}

// keyed is an open ticket in the tree. A search needs only the key, where a ticket made for it would be 900 bytes of garbage.
type keyed struct {
	key board.Key
	*board.Ticket
}

// Staging is an import under way. Its version moves as it makes progress.
type Staging struct {
	ledger.Import
	Version ledger.Revision
}

// news is what a batch changed.
type news struct {
	tickets   []board.Key
	hosts     bool
	published bool
}

func newView() view {
	return view{
		open:    btree.NewG(32, func(a, b keyed) bool { return a.key < b.key }),
		running: map[string]map[board.Key]*board.Ticket{}, counts: map[board.Status]int{}, finished: map[board.Key]board.Status{},
		imports: map[string]Staging{}, staged: map[board.Key]*board.Ticket{},
		invitations: map[string]ledger.Invitation{}, quarantine: map[string]error{},
		terms: newTerms(), trackers: newTrackers(), alerts: map[string]ledger.Alert{}, unsettled: map[board.Key]*board.Ticket{},
	}
}

// decode returns nil for a record that is deleted or cannot be read.
func decode[T ledger.Record](e ledger.Entry) (*T, error) {
	if e.Value == nil {
		return nil, nil
	}
	return ledger.Decode[T](e.Value)
}

// take puts one record in the view. One that cannot be read is quarantined:
// it counts as absent, and stops nothing else.
func (v *view) take(e ledger.Entry, n *news) (err error) {
	switch kind, _ := ledger.Split(e.Key); kind {
	case ledger.TicketKind:
		err = v.takeTicket(e, n)
	case ledger.HostKind:
		err = v.takeHost(e, n)
	case ledger.FleetKind:
		n.hosts = true
		v.edition++
		err = takeOne(e, func(f *ledger.Fleet) { v.fleet = *f })
	case ledger.SealKind:
		n.hosts = true
		v.seal, err = decode[ledger.Seal](e)
	case string(ledger.SequenceKey):
		err = takeOne(e, func(s *ledger.Sequence) { v.last = s.Last })
	case ledger.ImportKind:
		n.published = n.published || e.Value == nil
		delete(v.imports, e.Key)
		err = takeOne(e, func(i *ledger.Import) { v.imports[e.Key] = Staging{*i, e.Version} })
	case ledger.ProjectKind, ledger.ParkingKind, ledger.SpendKind, ledger.SecretKind:
		n.hosts = n.hosts || kind != ledger.SpendKind
		err = v.takeTerm(e)
	case ledger.ConnectionKind, ledger.PollerKind, ledger.LinkKind:
		n.hosts = n.hosts || kind != ledger.LinkKind
		err = v.takeTracker(e)
	case string(ledger.ArchiveKey):
		err = takeOne(e, func(a *ledger.Archive) { v.archive = *a })
	case ledger.VolumeKind:
		n.hosts = true
		err = v.takeVolume(e)
	case ledger.AlertKind:
		delete(v.alerts, e.Key)
		err = takeOne(e, func(a *ledger.Alert) { v.alerts[e.Key] = *a })
	case ledger.InvitationKind:
		delete(v.invitations, e.Key)
		err = takeOne(e, func(i *ledger.Invitation) { v.invitations[e.Key] = *i })
	}
	if err != nil {
		v.quarantine[e.Key] = err
	} else {
		delete(v.quarantine, e.Key)
	}
	return err
}

func takeOne[T ledger.Record](e ledger.Entry, keep func(*T)) error {
	record, err := decode[T](e)
	if record != nil {
		keep(record)
	}
	return err
}

var errMisfiled = errors.New("it does not describe what its key names")

func (v *view) takeHost(e ledger.Entry, n *news) error {
	n.hosts = true
	_, name := ledger.Split(e.Key)
	v.hosts = slices.DeleteFunc(slices.Clone(v.hosts), func(h *ownership.Host) bool { return h.Name == name })
	h, err := decode[ownership.Host](e)
	if h == nil {
		return err
	} else if h.Name != name {
		return errMisfiled
	}
	at, _ := slices.BinarySearchFunc(v.hosts, name, byName)
	v.hosts = slices.Insert(v.hosts, at, h)
	return nil
}

func byName(h *ownership.Host, name string) int { return cmp.Compare(h.Name, name) }

func (v *view) takeTicket(e ledger.Entry, n *news) error {
	key := ledger.TicketAt(e.Key)
	delete(v.staged, key)
	delete(v.finished, key)
	if old := v.unsettled[key]; old != nil {
		v.counts[old.Status]--
		delete(v.unsettled, key)
	}
	if old, found := v.open.Delete(keyed{key: key}); found {
		v.counts[old.Status]--
		delete(v.running[old.Fence.Host], key)
		n.tickets = append(n.tickets, key)
	}
	t, err := decode[board.Ticket](e)
	switch {
	case t == nil:
		return err
	case t.Key != key || !slices.Contains(board.Statuses, t.Status) || t.Fence.Held() && len(t.Runs) == 0 ||
		t.Status == board.InReview && t.Delivery == nil:
		return errMisfiled
	case v.hides(key):
		v.staged[key] = t
	default:
		v.show(t, n)
	}
	return nil
}

func (v *view) show(t *board.Ticket, n *news) {
	n.tickets = append(n.tickets, t.Key)
	v.counts[t.Status]++
	if t.Status.Finished() {
		if t.Unsettled() {
			v.unsettled[t.Key] = t
		}
		return
	}
	v.open.ReplaceOrInsert(keyed{t.Key, t})
	if host := t.Fence.Host; host != "" {
		if v.running[host] == nil {
			v.running[host] = map[board.Key]*board.Ticket{}
		}
		v.running[host][t.Key] = t
	}
}

func (v *view) hides(key board.Key) bool {
	for _, i := range v.imports {
		if i.First <= key && key <= i.Last {
			return true
		}
	}
	return false
}

// publish shows the staged tickets that no import hides any longer, and returns those of them that are finished.
func (v *view) publish(n *news) (finished []board.Key) {
	if !n.published {
		return nil
	}
	hidden := map[board.Key]*board.Ticket{}
	for _, key := range slices.Sorted(maps.Keys(v.staged)) {
		if v.hides(key) {
			hidden[key] = v.staged[key]
		} else if v.show(v.staged[key], n); v.staged[key].Status.Finished() {
			finished = append(finished, key)
		}
	}
	v.staged = hidden
	return finished
}

// isHot reports whether a record is needed to build the view again.
func (v *view) isHot(key string) bool {
	switch kind, name := ledger.Split(key); kind {
	case ledger.LinkKind:
		return v.links[name] != nil
	case ledger.TicketKind:
		k := ledger.TicketAt(key)
		return v.open.Has(keyed{key: k}) || v.staged[k] != nil || v.unsettled[k] != nil || v.quarantine[key] != nil
	case ledger.FilingKind:
		return false
	}
	return true
}
