package board

import (
	"fmt"
	"strings"
)

// list words some values: a, b or c.
func list[T ~string](values []T) string {
	return join(values, "or", func(v T) string { return string(v) })
}

// all words some keys or numbers: 1, 2 and 3.
func all[T Key | int](values []T) string {
	return join(values, "and", func(v T) string { return fmt.Sprint(v) })
}

func join[T comparable](values []T, last string, word func(T) string) string {
	const most = 10
	var words []string
	for _, v := range values[:min(len(values), most)] {
		words = append(words, word(v))
	}
	if len(values) > most {
		words = append(words, fmt.Sprint(len(values)-most, " more"))
	}
	if n := len(words) - 1; n > 0 {
		return strings.Join(words[:n], ", ") + " " + last + " " + words[n]
	}
	return strings.Join(words, "")
}

// allOf words some names: a, b and c.
func allOf(paths []string) string { return join(paths, "and", func(s string) string { return s }) }

func shorten(s string, characters int) string {
	if runes := []rune(s); len(runes) > characters {
		return string(runes[:characters-1]) + "…"
	}
	return s
}

// try words a hint about the ticket: "retry KEY" is muster retry T-12.
func (t *Ticket) try(command string) string {
	return "muster " + strings.ReplaceAll(command, "KEY", t.Key.String())
}

// Names returns keys as people know them.
func Names(keys []Key) (names []string) {
	for _, key := range keys {
		names = append(names, key.String())
	}
	return names
}

// Word returns a keyword as Muster spells it: "Not met" is not_met.
func Word[T ~string](s T) T {
	return T(strings.Join(strings.FieldsFunc(strings.ToLower(string(s)), func(r rune) bool { return strings.ContainsRune(" \t\u00a0_-", r) }), "_"))
}
