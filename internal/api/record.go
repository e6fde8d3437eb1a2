package api

import (
	"context"
	"reflect"
	"time"

	"muster/internal/board"
	"muster/internal/ledger"
)

// set writes a record, unless it is so already. With nil it removes one, which must exist.
func set[T ledger.Plain](ctx context.Context, s *Server, key ledger.Key[T], record *T, event board.Event) error {
	return s.Store.Update(ctx, func(c *ledger.Change) error {
		switch old, _ := ledger.Get(c, key); { // one that cannot be read can still be replaced
		case record == nil && old == nil:
			kind, name := ledger.Split(string(key))
			return board.Errorf(board.NoSuchThing, "%.70q is not %s", name, map[string]string{ledger.SecretKind: "a secret", ledger.ParkingKind: "a parked account", ledger.ProjectKind: "a project"}[kind]).Try("check the name")
		case record == nil:
			ledger.Delete(c, key)
		case !reflect.DeepEqual(old, record):
			ledger.Put(c, key, record)
		}
		event.Time = time.Now()
		c.Tell(event)
		return nil
	})
}
