package ledger

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/board/project"
	"muster/ownership"
)

// format is the first byte of every stored value. JSON follows it.
const format = '1'

// Fleet holds what is true of the fleet as a whole.
type Fleet struct {
	Epoch       ownership.Epoch    `json:"epoch"`
	Protocol    ownership.Protocol `json:"protocol"`
	Gossip      Rotation           `json:"gossip,omitzero"`
	Paused      bool               `json:"paused,omitempty"`
	Drill       bool               `json:"drill,omitempty"`        // it was restored only to be looked at, and stays paused
	Follows     string             `json:"follows,omitempty"`      // the ids of the fleets that it has replaced
	Caps        board.Caps         `json:"caps,omitzero"`          // those that are not the defaults
	TokenSerial int                `json:"token_serial,omitempty"` // API tokens with another serial are revoked
	Moves       Edition            `json:"moves,omitempty"`
}

// Rotation says which gossip key is the fleet's.
type Rotation struct {
	Serial int       `json:"serial"`
	Salt   string    `json:"salt"`
	At     time.Time `json:"at"`
}

// Probe is what a host last wrote to show that it can.
type Probe struct {
	At time.Time `json:"at"`
}

// Sequence hands out ticket keys.
type Sequence struct {
	Last board.Key `json:"last"`
}

// Filing remembers the ticket that an idempotency key made.
type Filing struct {
	Ticket board.Key `json:"ticket"`
}

// Import hides a range of tickets while they are staged. Deleting it
// publishes them all at once.
type Import struct {
	First     board.Key `json:"first"`
	Last      board.Key `json:"last"`
	Abandoned bool      `json:"abandoned,omitempty"`
}

// Invitation admits one host.
type Invitation struct {
	Class   ownership.Class  `json:"class"`
	Expires time.Time        `json:"expires"`
	UsedBy  ownership.HostID `json:"used_by,omitempty"`
}

// Secret says where a secret's value is found. One field besides the name is set.
type Secret struct {
	Name     string `json:"name"`
	Variable string `json:"variable,omitempty"`
	File     string `json:"file,omitempty"`
	Command  string `json:"command,omitempty"`
	Sealed   []byte `json:"sealed,omitempty"` // only workers can open it
}

// Alert remembers that the fleet has told of something, so that it does so once.
type Alert struct {
	Code    string    `json:"code"`
	Ticket  board.Key `json:"ticket,omitempty"`
	Since   time.Time `json:"since"` // when the state began, which tells it from a later one of its kind
	Tier    Tier      `json:"tier"`
	Title   string    `json:"title,omitempty"`
	Message string    `json:"message"`
	Hint    string    `json:"hint"`

	Sent    bool      `json:"sent,omitempty"`
	Tries   int       `json:"tries,omitempty"`
	NextTry time.Time `json:"next_try,omitzero"` // until then, the host that made the last try has it
	Failure string    `json:"failure,omitempty"` // where the last try failed, and why
}

// Tier says how long a wait has gone on.
type Tier int

// The tiers.
const (
	InTime Tier = iota
	Overdue
	Escalated
)

func (t Tier) String() string {
	return [...]string{"waiting", "overdue", "escalated"}[min(max(t, InTime), Escalated)]
}

// Key is the alert's place.
func (a Alert) Key() Key[Alert] {
	return Key[Alert](fmt.Sprintf("%s/%s/%s", AlertKind, a.Ticket, a.Code))
}

// Log holds one commit's events. Its key is that commit's operation id, so it
// is also the proof that the commit was applied.
type Log struct {
	Events []board.Event `json:"events,omitempty"`
}

// Plain is a record that may be written without the board's guard.
type Plain interface {
	Fleet | Seal | Sequence | Filing | Import | Invitation | Alert | project.Project | board.Parking | board.Usage | Secret | Connection | Poller | Link | Archive | Volume | Probe | ownership.Host
}

// Record is anything that the ledger stores.
type Record interface {
	Plain | board.Ticket | Log
}

// Key is the place of a record of type T.
type Key[T Record] string

// The kinds of key: the part before the slash.
const (
	FleetKind      = "fleet"
	SealKind       = "seal"
	HostKind       = "host"
	TicketKind     = "ticket"
	FilingKind     = "filing"
	ImportKind     = "import"
	InvitationKind = "invitation"
	ProjectKind    = "project"
	ParkingKind    = "parking"
	SpendKind      = "spend"
	SecretKind     = "secret"
	AlertKind      = "alert"
	LogKind        = "log"
)

// The keys of the records that exist once.
const (
	FleetKey    Key[Fleet]    = FleetKind
	SealKey     Key[Seal]     = SealKind
	SequenceKey Key[Sequence] = "sequence"
)

// HostKey is the key of a host's record.
func HostKey(name string) Key[ownership.Host] { return Key[ownership.Host](HostKind + "/" + name) }

// ProbeKey is the key of a host's probe.
func ProbeKey(name string) Key[Probe] { return Key[Probe]("probe/" + name) }

// TicketKey is the key of a ticket. Keys sort as their numbers do.
func TicketKey(key board.Key) Key[board.Ticket] {
	return Key[board.Ticket](fmt.Sprintf("%s/%013d", TicketKind, uint64(key)))
}

// ImportKey is the key of the import that starts at a ticket.
func ImportKey(first board.Key) Key[Import] { return Key[Import](ImportKind + "/" + first.String()) }

// FilingKey is the key under which an idempotency key is remembered.
func FilingKey(idempotencyKey string) Key[Filing] {
	return Key[Filing](FilingKind + "/" + idempotencyKey)
}

// ProjectKey is the key of a project.
func ProjectKey(name string) Key[project.Project] {
	return Key[project.Project](ProjectKind + "/" + name)
}

// LandingKey is the key of the ticket that a project last began to land.
func LandingKey(name string) Key[Filing] { return Key[Filing]("landing/" + name) }

// ParkingKey is the key of an account that has met its limit.
func ParkingKey(account string) Key[board.Parking] {
	return Key[board.Parking](ParkingKind + "/" + account)
}

// SpendKey is the key of what one host's agents used in a day. Hosts never race for one.
func SpendKey(day, host string) Key[board.Usage] {
	return Key[board.Usage](SpendKind + "/" + day + "/" + host)
}

// SecretKey is the key of a secret.
func SecretKey(name string) Key[Secret] { return Key[Secret](SecretKind + "/" + name) }

// InvitationKey is the key of an invitation. It does not give the secret away.
func InvitationKey(secret []byte) Key[Invitation] {
	return Key[Invitation](fmt.Sprintf("%s/%x", InvitationKind, sha256.Sum256(secret)))
}

// Split returns a key's kind and the rest of it.
func Split(key string) (kind, name string) {
	kind, name, _ = strings.Cut(key, "/")
	return kind, name
}

// TicketAt returns the number in a ticket's key, or 0.
func TicketAt(key string) board.Key {
	n, _ := strconv.ParseUint(strings.TrimPrefix(key, TicketKind+"/"), 10, 64)
	return board.Key(n)
}

// Encode returns a record as it is stored.
func Encode[T Record](record *T) []byte {
	data, err := json.Marshal(record)
	if err != nil {
		panic(err) // every field of a Record can be marshalled
	}
	return append([]byte{format}, data...)
}

// Decode reads a stored record.
func Decode[T Record](value []byte) (*T, error) {
	if len(value) == 0 || value[0] != format {
		return nil, errors.New("it is not in a format that this version of Muster reads")
	}
	record := new(T)
	if err := json.Unmarshal(value[1:], record); err != nil {
		return nil, fmt.Errorf("it is malformed: %w", err)
	}
	return record, nil
}
