package git

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"testing"

	"muster/internal/ledger"
)

func TestAFrameIsStoredUpToItsLimit(t *testing.T) {
	key, _ := NewKey()
	l, err := Open(t.Context(), Config{Dir: t.TempDir(), Key: key, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	noise := make([]byte, maxFrame) // which no packing shrinks
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	if _, err := l.store(t.Context(), frame{Entries: []ledger.Entry{{Value: noise}}}, ""); !errors.Is(err, ledger.ErrFull) {
		t.Errorf("one that is too large got %v", err)
	}
	fits := noise[:maxFrame-1<<20]
	commit, err := l.store(t.Context(), frame{Entries: []ledger.Entry{{Value: fits}}}, "")
	var read frame
	if err == nil {
		err = l.read(t.Context(), []string{commit}, func(_ string, f frame) error { read = f; return nil })
	}
	if err != nil || len(read.Entries) != 1 || !bytes.Equal(read.Entries[0].Value, fits) {
		t.Errorf("one that fits was not read back: %v", err)
	}
}
