package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/internal/api/client"
	"muster/internal/board"
	"muster/internal/tickets/importfile"
)

func TestAnImportOfTooManyRowsIsRefused(t *testing.T) {
	h := cappedHost(t)
	for _, file := range []string{"title\n" + strings.Repeat("a\n", importfile.MaxRows+1), strings.Repeat(`{"title":"a"}`+"\n", 10*importfile.MaxRows)} {
		_, err := h.API.Import(t.Context(), strings.NewReader(file))
		h.f.refused(err, board.TooLarge)
	}
	if key := h.add(board.Draft{}); key != "T-1" {
		t.Errorf("the next ticket is %s", key)
	}
	h.checkPeak(768)
}

func TestAnImportAtItsLimit(t *testing.T) {
	needFull(t)
	const rows = importfile.MaxRows
	for name, row := range map[string]func(i int) string{
		"short":    func(int) string { return `{"title":"Train the ranking model","run":"./train.sh","needs":["gpu"]}` },
		"finished": func(int) string { return `{"title":"Dropped","status":"canceled"}` },
		// Epics of a hundred, in rows so long that the file is at its limit too.
		"long": func(i int) string {
			start := fmt.Sprintf(`{"title":"Row %d","idempotency_key":"row%[1]d","epic":true,"body":"`, i)
			if i%100 > 0 {
				start = fmt.Sprintf(`{"title":"Row %d","idempotency_key":"row%[1]d","parent":"row%d","accept":["A test covers it"],"body":"`, i, i-i%100)
			}
			return start + filler(importfile.MaxBytes/rows-len(start)-len("\"}\n")) + `"}`
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := cappedHost(t)
			var file strings.Builder
			for i := range rows {
				file.WriteString(row(i) + "\n")
			}
			began := time.Now()
			done, err := h.API.Import(t.Context(), strings.NewReader(file.String()))
			if err != nil || done.Imported != rows {
				t.Fatalf("%+v, %v", done, err)
			}
			t.Logf("%d MiB took %s", file.Len()>>20, time.Since(began))
			works := func() {
				h.ticket(done.Last)
				if page, err := h.API.Tickets(h.f.ctx(), client.Filter{All: true}); err != nil || len(page.Tickets) == 0 {
					t.Fatalf("%d tickets are listed, %v", len(page.Tickets), err)
				}
				h.awaitTicket(h.add(board.Draft{Run: "true"}), board.Done)
				h.checkPeak(4096) // with the pages of mapped files, which the cap leaves out
			}
			works()
			h.Stop(syscall.SIGKILL)
			h.restart()
			works()
		})
	}
}
