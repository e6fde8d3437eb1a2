package git

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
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
	noise := make([]byte, 1<<20) // which no packing shrinks
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	sized := func(size int) frame {
		return frame{Entries: slices.Repeat([]ledger.Entry{{Value: noise}}, size/len(noise))}
	}
	for _, size := range []int{maxFrame, 10 * maxFrame} {
		if _, err := l.store(t.Context(), sized(size), ""); !errors.Is(err, ledger.ErrFull) {
			t.Errorf("one of %d MiB got %v", size>>20, err)
		}
	}
	fits := sized(maxFrame - 1)
	commit, err := l.store(t.Context(), fits, "")
	var read frame
	if err == nil {
		err = l.read(t.Context(), []string{commit}, func(_ string, f frame) error { read = f; return nil })
	}
	if err != nil || !reflect.DeepEqual(read.Entries, fits.Entries) {
		t.Errorf("one that fits was not read back: %v", err)
	}
}
