// Package wire holds the JSON of the HTTP API, which the CLI also prints for --json.
package wire

import (
	"time"

	"muster/internal/board"
	"muster/internal/health"
	"muster/internal/ledger"
)

const (
	// Prefix starts the path of every route.
	Prefix = "/api/v1"
	// StaleHeader is set while a host is out of touch with the ledger. It
	// holds the age of the host's replica in seconds.
	StaleHeader = "Muster-Stale"
	// Socket is where a daemon answers its own user, within the data directory.
	Socket = "run/api.sock"
)

// Failure is the body of every error.
type Failure struct {
	Error *board.Error `json:"error"`
}

// Status is the fleet at a glance, as one host sees it.
type Status struct {
	Fleet    string               `json:"fleet"`
	Host     string               `json:"host"`
	Class    string               `json:"class"`
	Version  string               `json:"version"`
	Mode     string               `json:"deployment_mode" enum:"single-host,cluster,cloud" doc:"As declared, or else as inferred."`
	Epoch    int64                `json:"epoch" doc:"It grows with each restore."`
	URL      string               `json:"url"`
	Actor    string               `json:"actor" doc:"Who asked."`
	ReadOnly bool                 `json:"read_only" doc:"The caller can change nothing through this host."`
	Ready    bool                 `json:"ready"`
	Paused   bool                 `json:"paused"`
	Ledger   Ledger               `json:"ledger"`
	Hosts    []Host               `json:"hosts"`
	Rosters  map[string][]string  `json:"rosters" doc:"The raw, dispatch and recovery rosters."`
	Outage   bool                 `json:"gossip_outage" doc:"This host hears none of the other workers."`
	Tickets  map[board.Status]int `json:"tickets"`
	Archive  Archive              `json:"archive"`
	Notices  []health.Notice      `json:"notices"`
}

// Ledger is the state of the shared authority.
type Ledger struct {
	Kind ledger.Kind `json:"kind" enum:"embedded,git,etcd"`
	ledger.Place
	health.Survival
	InTouch  bool      `json:"in_touch"`
	Synced   time.Time `json:"synced,omitzero" doc:"When it last confirmed this host's replica."`
	Revision int64     `json:"revision"`
}

// LedgerRequest asks for a move.
type LedgerRequest struct {
	URL string `json:"url" maxLength:"2000" doc:"embedded, git+URL or etcd://HOST:PORT/PREFIX."`
}

// Host is a member of the fleet.
type Host struct {
	Name    string   `json:"name"`
	Class   string   `json:"class" enum:"worker,monitor,developer"`
	State   string   `json:"state" enum:"live,suspect,expired,held,draining,left"`
	Voter   bool     `json:"voter"`
	Slots   int      `json:"slots"`
	Running int      `json:"running"`
	Labels  []string `json:"labels"`
	Agents  []string `json:"agents,omitempty" doc:"The kinds of agent that it offers, as labels."`
	Address string   `json:"address"`
	Version string   `json:"version,omitempty"`
	Detail  string   `json:"detail,omitempty" doc:"Why it is in that state."`
}

// Owner is the ranking of the workers for a key.
type Owner struct {
	Key     string      `json:"key"`
	Owner   *string     `json:"owner" doc:"Where it runs, or else the first host in rank that can take it."`
	Ranking []Candidate `json:"ranking"`
}

// Candidate is one line of a ranking.
type Candidate struct {
	Host    string  `json:"host"`
	Skipped *string `json:"skipped" doc:"Why it cannot take the key."`
}

// InvitationRequest asks for a join token.
type InvitationRequest struct {
	Class string `json:"class,omitempty" doc:"worker (the default), developer or monitor."`
	TTL   string `json:"ttl,omitempty" doc:"How long it can be used, such as 30m. The default is 1h."`
}

// Invitation is a join token.
type Invitation struct {
	Token     string    `json:"token"`
	Class     string    `json:"class"`
	Expires   time.Time `json:"expires"`
	Addresses []string  `json:"addresses" doc:"Where the new host will look for the fleet."`
}

// TokenRequest asks for an API token: the operator's, unless it names someone.
type TokenRequest struct {
	Person string `json:"person,omitempty"`
	Agent  string `json:"agent,omitempty"`
	TTL    string `json:"ttl,omitempty" doc:"How long it lasts, such as 24h. By default it lasts until it is revoked."`
}

// Token is an API token.
type Token struct {
	Token    string    `json:"token"`
	Actor    string    `json:"actor"`
	ReadOnly bool      `json:"read_only"`
	Expires  time.Time `json:"expires,omitzero"`
}
