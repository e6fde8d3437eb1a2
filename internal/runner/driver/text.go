package driver

import "strings"

// mask comes before any cut, which could leave the part of a secret that no longer matches.
func (d *driver) mask(text string) string { return string(d.Masks.Mask([]byte(text))) }

// tail keeps the end of a text, as text that can be stored.
func tail(text string, limit int) string {
	if len(text) > limit {
		text = "…" + text[len(text)-limit:]
	}
	return clean(text)
}

// start keeps the start of a text, and says so if there was more.
func start(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "\n- [ ] Address the rest, which was too long to keep here; it is in the log"
	}
	return clean(text)
}

func clean(text string) string {
	return strings.TrimRight(strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "\x00", "?"), " \t\r\n")
}
