package board

import (
	"cmp"
	"iter"
	"slices"
)

// Limits on the tree. A fix child is filed even past them.
const (
	MaxChildren = 1000
	maxDepth    = 10
)

// lineage yields the ticket and then its ancestors.
func (t *Ticket) lineage(board Tickets) iter.Seq[*Ticket] {
	return func(yield func(*Ticket) bool) {
		for t != nil && yield(t) && t.Parent != 0 {
			t = board.Lookup(t.Parent)
		}
	}
}

// Unmet returns a dependency that is not done, or 0, and whose it is: the ticket's
// own, or an ancestor's. It picks the last, which is the likeliest to finish last.
func (t *Ticket) Unmet(board Tickets) (unmet Key, of *Ticket) {
	for holder := range t.lineage(board) {
		for _, key := range slices.Backward(holder.After) {
			if board.Status(key) != Done {
				return key, holder
			}
		}
	}
	return 0, nil
}

// Dependencies yields all that the ticket comes after, its ancestors' included.
func (t *Ticket) Dependencies(board Tickets) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for holder := range t.lineage(board) {
			for _, key := range holder.After {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// OpenChild returns the last child that has not finished, or 0.
func (t *Ticket) OpenChild(board Tickets) Key {
	for _, key := range slices.Backward(t.Children) {
		if !board.Status(key).Finished() {
			return key
		}
	}
	return 0
}

func (t *Ticket) openChildren(board Tickets) []Key {
	return slices.DeleteFunc(slices.Clone(t.Children), func(key Key) bool { return board.Status(key).Finished() })
}

// guardLinks keeps both ends of a parent's link true, so that no parent can close over a child.
func guardLinks(t trial) *Error {
	was, is := t.was, t.is
	if is.Audit != nil && (is.Parent != 0 || len(is.Children) > 0 || len(is.After) > 0) {
		return Errorf(ValidationFailed, "the review %s can have no parent, child or dependency", is.Key)
	}
	if !subset(was.Children, is.Children) {
		for _, key := range without(was.Children, is.Children...) {
			if child := t.board.Lookup(key); child != nil && child.Parent == is.Key {
				return Errorf(ValidationFailed, "%s is still its child", key)
			}
		}
	}
	if is.Parent == was.Parent || is.Parent == 0 {
		return nil
	}
	parent, depth := t.board.Lookup(is.Parent), 0
	if parent == nil || !subset([]Key{is.Key}, parent.Children) {
		return Errorf(ValidationFailed, "%s does not list it as a child", is.Parent)
	}
	for ancestor := range parent.lineage(t.board) {
		depth++
		if ancestor.Key == is.Key {
			return Errorf(ValidationFailed, "it would be its own ancestor")
		} else if depth > maxDepth && !is.Fix {
			return Errorf(ValidationFailed, "a ticket has at most %d ancestors", maxDepth).Try("choose a parent higher up")
		}
	}
	return nil
}

// Adopts says whether a ticket can take one more child.
func (t *Ticket) Adopts() *Error {
	switch {
	case t.Audit != nil:
		return Errorf(ValidationFailed, "%s is a review, which cannot be a parent", t.Key).Try("use " + t.Audit.Of.String() + ", which it audits")
	case t.Status.Finished():
		return Errorf(ValidationFailed, "%s is %s, and takes no more children", t.Key, t.Status).
			Try(t.try("move KEY todo --reason TEXT") + "; an epic in the backlog never closes early")
	case len(t.Children) >= MaxChildren:
		return Errorf(TooLarge, "%s has %d children, which is the limit", t.Key, len(t.Children)).Try("file the rest under another epic")
	}
	return nil
}

// link takes a step that changes a ticket's relations, along with their other ends.
func (e *Edit) link(was, is *Ticket, step func() error) error {
	if is.Parent != was.Parent && is.Parent != 0 {
		if parent := e.Lookup(is.Parent); parent == nil {
			return NotFound(is.Parent)
		} else if refusal := parent.Adopts(); refusal != nil && !is.Fix {
			return refusal
		}
		if err := e.change(is.Parent, func(t *Ticket) { t.Children = with(t.Children, is.Key) }); err != nil {
			return err
		}
	}
	for _, key := range without(is.Related, was.Related...) {
		if other := e.Lookup(key); other == nil {
			return NotFound(key)
		} else if len(other.Related) >= maxList {
			return Errorf(TooLarge, "%s is related to %d tickets, which is the limit", key, maxList).Try("muster show " + key.String())
		}
		if err := e.change(key, func(t *Ticket) { t.Related = with(t.Related, is.Key); t.defectFiled() }); err != nil {
			return err
		}
	}
	if err := step(); err != nil {
		return err
	}
	return e.Unlink(was, is)
}

// Unlink clears the other ends of the relations that a ticket had, and has no longer.
func (e *Edit) Unlink(was, is *Ticket) error {
	if was.Parent != is.Parent && e.Lookup(was.Parent) != nil {
		if err := e.change(was.Parent, func(t *Ticket) { t.Children = without(t.Children, was.Key) }); err != nil {
			return err
		}
	}
	for _, key := range without(was.Related, is.Related...) {
		if e.Lookup(key) != nil {
			if err := e.change(key, func(t *Ticket) { t.Related = without(t.Related, was.Key) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// with, without and subset work on sorted sets, and change none.

func with[T cmp.Ordered](set []T, keys ...T) []T {
	set = slices.Concat(set, keys)
	slices.Sort(set)
	return slices.Compact(set)
}

func without[T cmp.Ordered](set []T, sorted ...T) (rest []T) {
	for _, key := range set {
		if _, found := slices.BinarySearch(sorted, key); !found {
			rest = append(rest, key)
		}
	}
	return rest
}

func subset[T cmp.Ordered](part, whole []T) bool {
	return len(part) <= len(whole) && slices.Equal(part, whole[:len(part)]) || len(without(part, whole...)) == 0
}
