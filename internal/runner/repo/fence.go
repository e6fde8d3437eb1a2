package repo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"muster/ownership"
)

// ErrSuperseded means that the remote holds a later fence than this run's.
var ErrSuperseded = errors.New("the remote refuses this run, since a later one has taken its ticket")

// Fence is a run's right to push to a remote. It is a ref there that holds the run's
// epoch and generation. Every push moves that ref too, from where this run left it,
// and all of a push lands or none: a lease on a ref that does not move is not checked.
type Fence struct {
	cache       *Cache
	remote, ref string
	fence       ownership.Fence
	at          Commit
}

// Update moves a ref, if it is still where it was. From "" makes it, and To "" deletes it.
type Update struct {
	Ref      string
	From, To Commit
}

const fenceFormat = "Muster fence 1: epoch %d, generation %d"

// Take makes the remote refuse every earlier run of a ticket. That also shows that this host can push there.
func (c *Cache) Take(ctx context.Context, remote, ticketID string, fence ownership.Fence) (*Fence, error) {
	f := &Fence{cache: c, remote: remote, ref: "refs/muster/fence/" + ticketID, fence: fence}
	if fence.Generation == 1 && f.push(ctx) == nil { // the usual case, in one round trip
		return f, nil
	}
	var err error
	for range 5 { // an earlier run may be pushing still
		var mine bool
		if mine, err = f.look(ctx); err != nil || mine {
			return f, err
		} else if err = f.push(ctx); err == nil {
			break
		}
	}
	return f, err
}

// look reads the fence from the remote, and reports whether it is this run's.
func (f *Fence) look(ctx context.Context) (mine bool, err error) {
	at, err := f.cache.Fetch(ctx, f.remote, f.ref)
	if err != nil {
		return false, err
	}
	var held ownership.Fence
	if f.at = at[0]; f.at != "" {
		message, err := f.cache.git.Run(ctx, "log", "-1", "--format=%s", string(f.at))
		if _, scanErr := fmt.Sscanf(message, fenceFormat, &held.Epoch, &held.Generation); err != nil || scanErr != nil {
			return false, errors.Join(fmt.Errorf("%s is not a fence that this version reads", f.ref), err)
		}
	}
	if held.After(f.fence) {
		return false, ErrSuperseded
	}
	return held == f.fence.Lowered(), nil
}

// Push makes some updates under the fence. After a failure it asks the remote what happened, since only the answer may have been lost.
func (f *Fence) Push(ctx context.Context, updates ...Update) error {
	before := f.at
	err := f.push(ctx, updates...)
	if err == nil {
		return nil
	}
	switch mine, lookErr := f.look(ctx); {
	case errors.Is(lookErr, ErrSuperseded):
		return lookErr
	case mine && f.at != before:
		return nil
	case !mine:
		f.at = before
	}
	return err
}

func (f *Fence) push(ctx context.Context, updates ...Update) error {
	const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	// The nonce keeps it from ever being a push of what is there already, which git would pass unchecked.
	next, err := commit(ctx, f.cache.git, "commit-tree", "-m", fmt.Sprintf(fenceFormat, f.fence.Epoch, f.fence.Generation), "-m", rand.Text(), emptyTree)
	if err != nil {
		return err
	}
	args, specs := []string{"push", "--porcelain", "--atomic", "--no-verify", "--no-follow-tags"}, []string{"--", f.remote}
	for _, u := range append(updates, Update{f.ref, f.at, next}) {
		args, specs = append(args, "--force-with-lease="+u.Ref+":"+string(u.From)), append(specs, string(u.To)+":"+u.Ref)
	}
	out, err := f.cache.git.Run(ctx, append(args, specs...)...)
	if err == nil {
		f.at = next
		return nil
	}
	for line := range strings.Lines(out) {
		if fields := strings.Split(strings.TrimSpace(line), "\t"); fields[0] == "!" && len(fields) == 3 && !strings.Contains(fields[2], "atomic") {
			_, ref, _ := strings.Cut(fields[1], ":")
			return fmt.Errorf("%s %s; %w", ref, fields[2], err)
		}
	}
	return err
}

// Prove shows that this host can push to a remote, with a fence of no ticket's, which it then deletes.
func (c *Cache) Prove(ctx context.Context, remote string) error {
	f := &Fence{cache: c, remote: remote, ref: "refs/muster/fence/probe-" + strings.ToLower(rand.Text())}
	if err := f.push(ctx); err != nil {
		return err
	}
	_, err := c.git.Run(ctx, "push", "--quiet", "--no-verify", "--", remote, ":"+f.ref)
	return err
}
