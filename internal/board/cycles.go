package board

import (
	"fmt"
	"slices"
)

// moment is a ticket's start or its end, as something that can be waited for.
type moment struct {
	key Key
	end bool
}

// CheckCycles refuses a board on which a ticket from first to last would wait for itself. A
// ticket starts after its parent could and its dependencies have ended, and ends after
// its children. So this also finds a dependency between an ancestor and a descendant.
func CheckCycles(board Tickets, first, last Key) *Error {
	finished, path := map[moment]bool{}, []Key{}
	var loops func(m moment) bool
	loops = func(m moment) bool {
		path = append(path, m.key)
		if done, seen := finished[m]; seen && !done {
			return true
		} else if !seen {
			finished[m] = false
			if slices.ContainsFunc(m.awaits(board), loops) {
				return true
			}
			finished[m] = true
		}
		path = path[:len(path)-1]
		return false
	}
	for key := first; key <= last; key++ {
		if loops(moment{key, true}) {
			cycle := slices.Compact(path[slices.Index(path, path[len(path)-1]):])
			return Errorf(ValidationFailed, "%s would wait for itself%s", cycle[0], through(cycle)).behind(cycle[:min(len(cycle), maxList)]...).
				Try("leave out one --after; a parent waits for its children, and they for what it comes after")
		}
	}
	return nil
}

func through(cycle []Key) string {
	if len(cycle) < 3 {
		return ""
	}
	return fmt.Sprint(", through ", all(cycle[1:len(cycle)-1]))
}

func (m moment) awaits(board Tickets) (moments []moment) {
	if m.end && board.Status(m.key).Finished() {
		return nil
	}
	t := board.Lookup(m.key)
	if t == nil {
		return nil
	}
	ends := t.After
	if m.end {
		moments, ends = []moment{{t.Key, false}}, t.Children
	} else if t.Parent != 0 {
		moments = []moment{{t.Parent, false}}
	}
	for _, key := range ends {
		moments = append(moments, moment{key, true})
	}
	return moments
}
