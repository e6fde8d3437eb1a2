package board

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

var (
	labelPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._:/=+-]{0,62}$`)
	envPattern   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// ParseLabel returns a label in its stored form, which is lower case.
func ParseLabel(s string) (string, error) {
	label := strings.ToLower(strings.TrimSpace(s))
	if !labelPattern.MatchString(label) {
		return "", fmt.Errorf("%.70q is not a label; use up to 63 letters, digits and . _ : / = + -", s)
	}
	return label, nil
}

// problems gathers what is wrong with a draft, so that all of it comes back together.
type problems []Problem

func (p *problems) add(field, message string) {
	*p = append(*p, Problem{Field: field, Message: message})
}

func (p *problems) text(field, s string, limit int) {
	switch {
	case len(s) > limit:
		p.add(field, fmt.Sprintf("is %d bytes; the limit is %d", len(s), limit))
	case strings.ContainsRune(s, 0):
		p.add(field, "holds a NUL character")
	case !utf8.ValidString(s):
		p.add(field, "is not UTF-8 text")
	}
}

func (p *problems) fits(field string, n, limit int) bool {
	if n > limit {
		p.add(field, fmt.Sprintf("has %d entries; the limit is %d", n, limit))
	}
	return n <= limit
}

// parseSet parses each of a list, and returns the distinct values in order.
func parseSet[T cmp.Ordered](p *problems, field string, list []string, parse func(string) (T, error)) []T {
	if !p.fits(field, len(list), maxList) {
		return nil
	}
	var set []T
	for _, s := range list {
		if v, err := parse(s); err != nil {
			p.add(field, err.Error())
		} else {
			set = append(set, v)
		}
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// parseOne parses a field that may be left blank.
func parseOne[T cmp.Ordered](p *problems, field, text string, parse func(string) (T, error)) (v T) {
	if strings.TrimSpace(text) != "" {
		if set := parseSet(p, field, []string{text}, parse); len(set) > 0 {
			return set[0]
		}
	}
	return v
}

// choice reads a keyword, which is fallback if it is left blank.
func choice[T ~string](p *problems, field, text string, choices []T, fallback T) T {
	v := cmp.Or(Word(T(strings.TrimSpace(text))), fallback)
	if !slices.Contains(choices, v) {
		p.add(field, fmt.Sprintf("%.40q is not %s", text, list(choices)))
	}
	return v
}

func (p *problems) command(field, s string) {
	p.text(field, s, maxText)
	if s != "" && strings.TrimSpace(s) == "" {
		p.add(field, "is blank")
	}
}

func (p *problems) baseline(items []string) {
	if p.fits("accept", len(items), maxBaseline) {
		p.text("accept", strings.Join(items, ""), maxText)
	}
	if slices.Contains(items, "") {
		p.add("accept", "has a blank item")
	}
}

func (p *problems) title(s string) string {
	s = strings.TrimSpace(s)
	switch n := utf8.RuneCountInString(s); {
	case n == 0:
		p.add("title", "is required")
	case n > maxTitle:
		p.add("title", fmt.Sprintf("is %d characters; the limit is %d, and the rest can go in the body", n, maxTitle))
	case strings.ContainsFunc(s, func(r rune) bool { return r == '\n' || r == '\r' }):
		p.add("title", "must be one line; the rest can go in the body")
	default:
		p.text("title", s, maxText)
	}
	return s
}

func (p *problems) timeout(s string) time.Duration {
	compact := strings.ToLower(strings.Join(strings.FieldsFunc(s, unicode.IsSpace), ""))
	if compact == "" {
		return defaultTimeout
	}
	d, err := time.ParseDuration(compact)
	if err != nil || d <= 0 || d > maxTimeout {
		p.add("timeout", fmt.Sprintf("%.40q is not a duration with a unit, such as 90s, 15m or 2h, of at most 720h", s))
	}
	return d
}

func (p *problems) env(env map[string]string) {
	if !p.fits("env", len(env), maxList) {
		return
	}
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !envPattern.MatchString(name) {
			p.add("env", fmt.Sprintf("%.40q is not a variable's name", name))
		} else if strings.HasPrefix(name, "MUSTER_") {
			p.add("env", name+" is in the range of names that Muster sets")
		}
		all.WriteString(name + env[name])
	}
	p.text("env", all.String(), maxText)
}
