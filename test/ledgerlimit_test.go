package test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

// noise returns a body as long as one may be, which packs to no less than three quarters of that.
func noise(seed int) string {
	raw := make([]byte, 48<<10)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

func TestTheLimitOnAGitLedger(t *testing.T) {
	needFull(t)
	const fit, tooMany = 90<<20/(64<<10) - 10, 90 << 20 / (48 << 10)
	h := cappedHost(t)
	url, filed := "git+"+h.f.newRemote().URL, 0
	grow := func(to int) {
		for filed < to {
			var file strings.Builder
			for stop := min(to, filed+1000); filed < stop; filed++ {
				fmt.Fprintf(&file, `{"title":"Dropped","status":"canceled","body":%q}`+"\n", noise(filed))
			}
			_, err := h.API.Import(t.Context(), strings.NewReader(file.String()))
			h.f.must(err)
		}
	}
	move := func(to string) error {
		place, err := h.API.MoveLedger(t.Context(), to)
		h.until("it to be ready", func(s wire.Status) bool { return s.Ready && (err != nil || s.Ledger.Place == place) })
		if h.ticket(fmt.Sprint("T-", filed)).Body != noise(filed-1) {
			t.Fatal("the last ticket has changed")
		}
		return err
	}
	grow(fit)
	h.f.must(move(url))
	h.f.must(move("embedded"))
	for _, rows := range []int{tooMany, 10 * tooMany} {
		grow(rows)
		if err := move(url); err == nil || !strings.Contains(err.Error(), "size limit") {
			t.Fatalf("with %d tickets, the move gave %v", rows, err)
		}
	}
	h.awaitTicket(h.add(board.Draft{Run: "true"}), board.Done)
}

func TestTheLimitOnTheEmbeddedLedger(t *testing.T) {
	needFull(t)
	h := cappedHost(t, "--ledger-history", "1h")
	var (
		editors sync.WaitGroup
		edits   atomic.Int64
		acked   [8]string
	)
	edit := func(i int) error {
		body := noise(int(edits.Add(1)))
		_, err := h.API.Change(t.Context(), client.Edit, fmt.Sprint("T-", i+1), wire.EditRequest{Body: &body})
		if err == nil {
			acked[i] = body
		}
		return err
	}
	refused := func(err error) bool { return err != nil && strings.Contains(err.Error(), "size limit") }
	for i := range acked {
		h.add(board.Draft{})
		editors.Go(func() {
			err := edit(i)
			for err == nil {
				err = edit(i)
			}
			if !refused(err) {
				t.Error(err)
			}
		})
	}
	editors.Wait()
	file, err := os.Stat(filepath.Join(h.Dir, "ledger", "member", "snap", "db"))
	h.f.must(err)
	if t.Logf("%d edits made a file of %d MiB", edits.Load(), file.Size()>>20); file.Size() < 7<<30 || file.Size() > 9<<30 {
		t.Fatal("that is not the limit")
	}
	for i := range 5000 {
		if err := edit(i % len(acked)); !refused(err) {
			t.Fatalf("past the limit, an edit gave %v", err)
		}
	}
	h.says("status", 0, "size limit")

	h.Stop(syscall.SIGTERM)
	h.restart() // with all of its history, so no space can be given back
	for i, body := range acked {
		if h.ticket(fmt.Sprint("T-", i+1)).Body != body {
			t.Errorf("T-%d is not as its last edit left it", i+1)
		}
	}
	h.f.eventually("changes to be taken again", func() bool { return edit(0) == nil })
	h.awaitTicket(h.add(board.Draft{Run: "true"}), board.Done)
}
