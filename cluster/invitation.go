package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

const (
	invitationPrefix = "muster1-"
	secretSize       = 16
	invitationHosts  = 3
)

// Invitation is what a join token says: which fleet, where, and the secret that admits one host.
type Invitation struct {
	CAHash    []byte
	Secret    []byte
	Addresses []string
}

// Token returns the invitation as one word. It ends in a checksum, so that a bad copy is named as such.
func (v Invitation) Token() string {
	body := slices.Concat(v.CAHash, v.Secret, []byte(strings.Join(v.Addresses, " ")))
	body = binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
	return invitationPrefix + base64.RawURLEncoding.EncodeToString(body)
}

// ParseInvitation reads a token, even one that a terminal or a mailer has wrapped.
func ParseInvitation(token string) (Invitation, error) {
	const hint = "muster invite, on a host of the fleet"
	encoded, ok := strings.CutPrefix(strings.Join(strings.Fields(token), ""), invitationPrefix)
	if !ok {
		return Invitation{}, board.Errorf(board.ValidationFailed, "the join token is not an invitation: one starts with %s", invitationPrefix).Try(hint)
	}
	const head = sha256.Size + secretSize
	data, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	end := len(data) - crc32.Size
	if err != nil || end <= head || len(bytes.TrimSpace(data[head:end])) == 0 || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return Invitation{}, board.Errorf(board.ValidationFailed, "the join token is cut short or mistyped").Try("copy all of it, or run " + hint)
	}
	return Invitation{CAHash: data[:sha256.Size], Secret: data[sha256.Size:head], Addresses: strings.Fields(string(data[head:end]))}, nil
}

// For reports whether the invitation is to the fleet that a host is in.
func (v Invitation) For(id *Identity) bool { return bytes.Equal(v.CAHash, id.caHash()) }

// Invite records an invitation for one host of at most the given class.
func (n *Node) Invite(ctx context.Context, by board.Actor, class ownership.Class, expires time.Time) (Invitation, error) {
	v := Invitation{CAHash: n.caHash(), Secret: make([]byte, secretSize)}
	_, _ = rand.Read(v.Secret) // it never fails
	if n.Class == ownership.Worker {
		v.Addresses = []string{n.gossip.Address()}
	}
	for _, name := range n.View().Recovery.Names() {
		if name != n.Name && len(v.Addresses) < invitationHosts {
			v.Addresses = append(v.Addresses, n.store.Host(name).Addr)
		}
	}
	if len(v.Addresses) == 0 {
		return v, board.Errorf(board.Unreachable, "no worker is up to admit a host").Try("muster hosts")
	}
	return v, n.store.Update(ctx, func(c *ledger.Change) error {
		for key, old := range n.store.Invitations() {
			if time.Since(old.Expires) > 24*time.Hour { // kept until then to say "expired" and not "unknown"
				ledger.Delete(c, ledger.Key[ledger.Invitation](key))
			}
		}
		ledger.Put(c, ledger.InvitationKey(v.Secret), &ledger.Invitation{Class: class, Expires: expires})
		c.Tell(board.Event{Name: board.HostInvited, Time: time.Now(), Actor: by, Message: "invited a " + string(class)})
		return nil
	})
}
