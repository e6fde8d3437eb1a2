// Package importfile reads a file of tickets, as JSON Lines or CSV, the way
// that people and spreadsheets really save one.
package importfile

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"muster/config"
	"muster/internal/board"
)

// Limits on one file.
const (
	MaxBytes    = 256 << 20
	MaxRows     = 500_000
	maxProblems = 100_000
)

// Row is one ticket of a file.
type Row struct {
	Line  int
	Draft board.Draft
}

// File is what could be read, and what could not.
type File struct {
	Rows     []Row
	Problems []board.Problem
	Preamble int // lines of text above a CSV header
}

var (
	fence     = regexp.MustCompile("^(\\s*)```\\w*")
	jsonStart = regexp.MustCompile(`^(\s|\[|(#|//).*\n)*\{`)
)

// Parse reads a file. It tells the format from the content.
func Parse(data []byte) (File, error) {
	data, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		line := 1 + bytes.Count(data[:max(0, bytes.IndexFunc(data, func(r rune) bool { return r == utf8.RuneError || r == 0 }))], []byte("\n"))
		return File{}, board.Errorf(board.ValidationFailed, "line %d is not UTF-8 text", line).Try("save the file as CSV UTF-8 or JSON Lines")
	}
	var f File
	if fenced := fence.FindSubmatch(data[:min(len(data), 100)]); fenced != nil { // as copied from a chat or a README
		data = slices.Concat(fenced[1], bytes.TrimSuffix(bytes.TrimRight(data[len(fenced[0]):], " \r\n"), []byte("```")))
	}
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return f, board.Errorf(board.ValidationFailed, "the file is empty").Try("muster import --help")
	case jsonStart.Match(data):
		f.readJSON(data)
	default:
		err = f.readCSV(data)
	}
	if f.full() && len(f.Problems) < maxProblems {
		return File{}, board.Errorf(board.TooLarge, "the file has more than %d rows", MaxRows).Try("split it, and import each part")
	}
	return f, err
}

func (f *File) full() bool { return len(f.Rows) > MaxRows || len(f.Problems) >= maxProblems }

func (f *File) problem(line int, field, message string) {
	f.Problems = append(f.Problems, board.Problem{Line: line, Field: field, Message: message})
}

// field is one of add's flags. A list is split at any of its separators.
type field struct {
	text       func(*board.Draft) *string
	list       func(*board.Draft) *[]string
	separators string
}

const (
	envField = "env"
	lines    = "\r\n"
)

var fields = map[string]field{
	"title":           {text: func(d *board.Draft) *string { return &d.Title }},
	"run":             {text: func(d *board.Draft) *string { return &d.Run }},
	"body":            {text: func(d *board.Draft) *string { return &d.Body }},
	"priority":        {text: func(d *board.Draft) *string { return &d.Priority }},
	"timeout":         {text: func(d *board.Draft) *string { return &d.Timeout }},
	"dir":             {text: func(d *board.Draft) *string { return &d.Dir }},
	"idempotency_key": {text: func(d *board.Draft) *string { return &d.IdempotencyKey }},
	"accept":          {list: func(d *board.Draft) *[]string { return &d.Accept }, separators: lines},
	"needs":           {list: func(d *board.Draft) *[]string { return &d.Needs }, separators: lines + ",; \t\u00a0"},
	"after":           {list: func(d *board.Draft) *[]string { return &d.After }, separators: lines + ",; \t\u00a0"},
	envField:          {separators: lines},
}

// fieldName returns a heading as a field is named: "--Idempotency key" is idempotency_key.
func fieldName(heading string) string {
	words := strings.FieldsFunc(heading, func(r rune) bool { return r == '-' || r == '_' || unicode.IsSpace(r) })
	name := strings.ToLower(strings.Join(words, "_"))
	if name == "idempotencykey" {
		return "idempotency_key"
	}
	return name
}

func unknownField(heading string) string {
	names := slices.Sorted(maps.Keys(fields))
	if near := config.Nearest(fieldName(heading), names); config.Resembles(fieldName(heading), near) {
		return fmt.Sprintf("%.70q is not a field; the nearest is %s", heading, near)
	}
	return fmt.Sprintf("%.70q is not a field; the fields are %s", heading, strings.Join(names, ", "))
}

// split turns one text into a field's entries.
func (f field) split(text string) []string {
	if f.text != nil {
		return []string{text}
	}
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(f.separators, r) })
}

// set gives a field of d its entries, and returns what is wrong with them, or "".
func set(d *board.Draft, name string, entries []string) string {
	f := fields[name]
	for _, entry := range entries {
		switch {
		case strings.TrimSpace(entry) == "":
		case f.list != nil:
			*f.list(d) = append(*f.list(d), strings.TrimSpace(entry))
		case f.text != nil && *f.text(d) != "":
			return "takes one value"
		case f.text != nil:
			*f.text(d) = entry
		default:
			if err := d.SetEnv(entry); err != nil {
				return err.Error()
			}
		}
	}
	return ""
}
