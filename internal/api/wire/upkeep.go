package wire

import (
	"time"

	"muster/internal/board"
	"muster/internal/health"
)

// Health is every invariant, as one host judges it.
type Health struct {
	Checks []health.Check      `json:"checks"`
	Stalls map[board.Stall]int `json:"stalls" doc:"Tickets that have stopped, by whose turn it is: person, machine or unknown."`
}

// Keys is the state of the fleet's gossip key, and of one host's certificate.
type Keys struct {
	Serial  int       `json:"gossip_key" doc:"How often it has been rotated."`
	Rotated time.Time `json:"rotated,omitzero"`
	Behind  []string  `json:"behind" doc:"The hosts that are not heard to have it."`
	Renews  time.Time `json:"certificate_renews"`
	Expires time.Time `json:"certificate_expires"`
}

// Archive is the size of the archive, or of a part of it.
type Archive struct {
	Tickets int   `json:"tickets"`
	Volumes int   `json:"volumes"`
	Bytes   int64 `json:"bytes"`
}

// ArchiveRequest asks for a sweep or a prune.
type ArchiveRequest struct {
	OlderThan string `json:"older_than,omitempty" doc:"Such as 30d, or 0 for all. The default is the host's archive_after for a sweep, and its archive_for for a prune."`
	DryRun    bool   `json:"dry_run,omitempty"`
}

// Tidied is what a sweep or a prune took, or would.
type Tidied struct {
	Archive
	Keys   []string `json:"keys" doc:"As ranges, such as T-1..T-40: the first 100."`
	DryRun bool     `json:"dry_run"`
}
