package importfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"muster/internal/board"
)

// headerWithin is how many rows may stand above the header.
const headerWithin = 20

// table is a CSV file from its header on.
type table struct {
	reader   *rowReader
	headings []string
	flaw     error // in the header's quotes
	offset   int   // lines above the reader's first
}

// rowReader reads CSV, and gives up at a row that is too long.
type rowReader struct {
	*csv.Reader
	data   []byte
	source *io.LimitedReader
}

func newRowReader(data []byte, separator rune) *rowReader {
	source := &io.LimitedReader{R: bytes.NewReader(data)}
	r := &rowReader{csv.NewReader(source), data, source}
	r.Comma, r.FieldsPerRecord = separator, -1
	return r
}

// Read returns the next row. One that is too long is a [csv.ParseError] that wraps errLongRow.
func (r *rowReader) Read() ([]string, error) {
	const ahead = 8 << 10 // more than the CSV reader takes beyond a row
	start := r.InputOffset()
	r.source.N = maxRowBytes + ahead
	cells, err := r.Reader.Read()
	if r.source.N == 0 || len(bytes.TrimRight(r.data[start:r.InputOffset()], "\r\n")) > maxRowBytes {
		return nil, &csv.ParseError{StartLine: 1 + bytes.Count(r.data[:start], []byte("\n")), Err: errLongRow}
	}
	return cells, err
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

// findTable looks for the header: the row and separator that name the most
// fields, one of them title. A title or a note above it is passed over.
func findTable(data []byte) (best table, found bool) {
	most := 0
	for offset := 0; offset < headerWithin && len(data) > 0; offset++ {
		for _, separator := range ",;\t|" {
			r := newRowReader(data, separator)
			r.TrimLeadingSpace = separator != '\t'
			headings, flaw := r.Read()
			known, titled := 0, false
			for _, heading := range headings {
				if _, ok := fields[fieldName(heading)]; ok {
					known, titled = known+1, titled || fieldName(heading) == "title"
				}
			}
			if titled && known > most {
				best, most = table{reader: r, headings: headings, flaw: flaw, offset: offset}, known
			}
		}
		if most > 1 {
			break
		}
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return best, most > 0
}

func (f *File) readCSV(data []byte) error {
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n")) // as Excel for Mac saves it
	}
	t, found := findTable(data)
	if !found {
		return board.Errorf(board.ValidationFailed, "the file is not JSON Lines, and none of its first %d rows is a CSV header with a title column", headerWithin).
			Try("start it with a row such as: title,run")
	}
	line, _ := t.reader.FieldPos(0)
	f.readPreamble(data, t)
	names := f.readHeader(t.offset+line, t.headings)
	if f.misquoted(t, t.flaw) {
		return nil
	}
	for !f.full() {
		cells, err := t.reader.Read()
		bad := f.misquoted(t, err)
		if errors.Is(err, io.EOF) || errors.Is(err, errLongRow) {
			break
		} else if bad {
			continue
		}
		repeatsHeader := slices.Equal(cells, t.headings) // as where files were joined
		if slices.ContainsFunc(cells, func(cell string) bool { return !blank(cell) }) && !repeatsHeader {
			line, _ := t.reader.FieldPos(0)
			f.readRow(t.offset+line, names, cells)
		}
	}
	return nil
}

// misquoted notes a row that could not be split into cells, and reports whether err is about one.
func (f *File) misquoted(t table, err error) bool {
	bad, ok := errors.AsType[*csv.ParseError](err)
	if ok {
		f.problem(t.offset+bad.StartLine, "", bad.Err.Error()+`; put the whole cell in quotes, and double each quote within it`)
	}
	return ok
}

// readPreamble passes over the lines above the header, unless they look like
// tickets, as they do in a sheet that was sorted along with its header.
func (f *File) readPreamble(data []byte, t table) {
	for i, text := range bytes.SplitN(data, []byte("\n"), t.offset+1)[:t.offset] {
		cells, err := newRowReader(text, t.reader.Comma).Read()
		width, filled := len(cells), len(slices.DeleteFunc(cells, blank))
		if width == len(t.headings) && filled > 1 {
			f.problem(i+1, "", "looks like a ticket, but is above the header; move it below, or delete it")
		} else if filled > 0 || err != nil && !errors.Is(err, io.EOF) {
			f.Preamble++
		}
	}
}

// readHeader returns each column's field: "" where it has no heading, and "?" where that is wrong.
func (f *File) readHeader(line int, headings []string) (names []string) {
	seen := map[string]bool{}
	for _, heading := range headings {
		name := fieldName(heading)
		if column, known := fields[name]; !known && !blank(heading) {
			f.problem(line, "", unknownField(heading))
			name = "?"
		} else if known && column.separators == "" && seen[name] {
			f.problem(line, name, "heads two columns")
			name = "?"
		}
		names, seen[name] = append(names, name), true
	}
	return names
}

func (f *File) readRow(line int, names, cells []string) {
	row := &Row{Line: line}
	for i, cell := range cells {
		switch {
		case blank(cell), i < len(names) && names[i] == "?":
		case i >= len(names) || names[i] == "":
			f.problem(line, "", fmt.Sprintf("column %d holds %.40q but has no heading; a cell with the separator in it needs quotes", i+1, cell))
		default:
			if wrong := set(row, names[i], fields[names[i]].split(strings.TrimSpace(cell))); wrong != "" {
				f.problem(line, names[i], wrong)
			}
		}
	}
	f.Rows = append(f.Rows, row)
}
