package driver

import (
	"strings"

	"muster/internal/board"
)

// mask comes before any cut, which could leave the part of a secret that no longer matches.
func (d *driver) mask(text string) string { return string(d.Masks.Mask([]byte(text))) }

// tail keeps the end of a text, as text that can be stored.
func tail(text string, limit int) string {
	if len(text) > limit {
		text = "…" + text[len(text)-limit:]
	}
	return clean(text)
}

// head keeps the start of a text, and says so if there was more.
func head(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "\n[The rest was too long to keep here; it is in the log]"
	}
	return clean(text)
}

// Verdict returns what a reviewer printed, as a report can hold it.
func Verdict(text string) string { return headOfVerdict(text, maxVerdict) }

// headOfVerdict is head for what a reviewer says. What is cut from a rejection must still be fixed, so it becomes an item.
func headOfVerdict(text string, limit int) string {
	if len(text) > limit && rejects(text) {
		return clean(text[:limit] + "\n- [ ] Address the rest, which was too long to keep here; it is in the log")
	}
	return head(text, limit)
}

func rejects(verdict string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(verdict, "\ufeff"), "\n")
	return strings.TrimSpace(first) == board.RejectLine
}

func clean(text string) string {
	return strings.TrimRight(strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "\x00", "?"), " \t\r\n")
}
