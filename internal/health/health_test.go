package health

import (
	"errors"
	"slices"
	"testing"
	"time"

	"muster/ownership"
	"muster/store"
)

// These are raised with no ledger and no fence, since either may be what is wrong.
func TestLocalNotices(t *testing.T) {
	now := time.Now()
	f := Facts{Now: now, Quarantined: map[string]error{"ticket/9": errors.New("malformed")}, Runs: []store.Run{
		{Ticket: 1, Standoff: ownership.Standoff{Count: 4, Since: now.Add(-time.Hour)}},
		{Ticket: 2, Standoff: ownership.Standoff{Count: 99, Since: now.Add(-time.Minute)}},
	}}
	var codes []string
	for _, n := range f.Notices() {
		codes = append(codes, n.Code)
	}
	if want := []string{"ledger_away", "standoff", "quarantined"}; !slices.Equal(codes, want) {
		t.Errorf("got %v, want %v", codes, want)
	}
	unwritable := Facts{Contact: store.Contact{InTouch: true, Refusal: errors.New("full")}}
	if got := unwritable.Notices(); len(got) != 1 || got[0].Code != "ledger_unwritable" {
		t.Errorf("got %v", got)
	}
}
