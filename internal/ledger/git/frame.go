package git

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"filippo.io/age"

	"muster/internal/ledger"
)

const (
	format    = 2
	frameFile = "frame.age"
	// maxFrame is below the size of file that forges refuse.
	maxFrame = 90 << 20
)

// frame is what one git commit holds.
type frame struct {
	Format int
	ledger.Batch
	Op, Follows string    // its operation id, and that of the frame before it
	Paced       time.Time // when it took one of the fleet's turns, unless it went ahead of them
}

var errForeign = errors.New("it holds a ledger that this fleet's key does not open")

// encode writes the frame and then its entries, one by one, since gob holds the whole of a value in memory.
func (f frame) encode(w io.Writer) error {
	entries, encoder := f.Entries, gob.NewEncoder(w)
	f.Format, f.Entries = format, nil
	err := encoder.Encode(f)
	for ; err == nil && len(entries) > 0; entries = entries[1:] {
		err = encoder.Encode(entries[0])
	}
	return err
}

func (f *frame) decode(r io.Reader) error {
	decoder := gob.NewDecoder(r)
	if err := decoder.Decode(f); err != nil {
		return err
	}
	for {
		var e ledger.Entry
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		f.Entries = append(f.Entries, e)
	}
}

// frameBuffer refuses to grow past maxFrame.
type frameBuffer struct{ bytes.Buffer }

func (b *frameBuffer) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxFrame {
		return 0, ledger.ErrFull
	}
	return b.Buffer.Write(p)
}

// store makes a commit of a frame, in this host's copy. Even its date says nothing.
func (l *Ledger) store(ctx context.Context, f frame, parent string) (commit string, err error) {
	var sealed frameBuffer
	sealer, err := age.Encrypt(&sealed, l.key.Recipient())
	if err != nil {
		return "", err
	}
	packer := gzip.NewWriter(sealer)
	if err := cmp.Or(f.encode(packer), packer.Close(), sealer.Close()); err != nil {
		return "", err
	}
	if parent != "" {
		parent = "from " + parent + "\n"
	}
	start := fmt.Sprintf("commit refs/made\nmark :1\ncommitter Muster <muster@localhost> 0 +0000\ndata 14\nMuster ledger\n%sM 100644 inline %s\ndata %d\n", parent, frameFile, sealed.Len())
	var out strings.Builder
	err = l.git.Pipe(ctx, io.MultiReader(strings.NewReader(start), &sealed, strings.NewReader("\n\nget-mark :1\n")), &out, "fast-import", "--quiet", "--force")
	return strings.TrimSpace(out.String()), err
}

// read visits the frames of some commits, in order.
func (l *Ledger) read(ctx context.Context, commits []string, visit func(commit string, f frame) error) error {
	var asked, found bytes.Buffer
	for _, commit := range commits {
		fmt.Fprintf(&asked, "%s:%s\n", commit, frameFile)
	}
	if err := l.git.Pipe(ctx, &asked, &found, "cat-file", "--batch=%(objectsize)"); err != nil {
		return err
	}
	for _, commit := range commits {
		var size int
		if _, err := fmt.Fscanln(&found, &size); err != nil {
			return errForeign
		}
		f, err := l.unseal(found.Next(size + 1)[:size])
		if err == nil {
			err = visit(commit, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) unseal(sealed []byte) (f frame, err error) {
	packed, err := age.Decrypt(bytes.NewReader(sealed), l.key)
	if err != nil {
		return f, errForeign
	}
	plain, err := gzip.NewReader(packed)
	if err == nil {
		err = f.decode(plain)
	}
	if err != nil || f.Format > format {
		return f, errors.New("it is not in a format that this version of Muster reads")
	}
	return f, nil
}
