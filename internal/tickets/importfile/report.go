package importfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"muster/internal/board"
)

// MaxReportBytes limits a report's file. The board's limit on its text is lower.
const MaxReportBytes = 1 << 20

// listIndex is left out of a field's name, since it counts from 0 and a report counts from 1.
var listIndex = regexp.MustCompile(`\.\d+`)

// ParseReport reads a report, which is one JSON object.
func ParseReport(data []byte) (r board.Report, err error) {
	if len(data) > MaxReportBytes {
		return r, board.Errorf(board.TooLarge, "the report is over %d MiB", MaxReportBytes>>20).Try("cite long output as evidence, and leave it out")
	}
	if data, err = asSaved(data); err != nil {
		return r, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&r); err == nil && len(bytes.Trim(data[decoder.InputOffset():], " \t\r\n")) > 0 {
		err = errors.New("more follows its closing brace")
	}
	lineAt := func(offset int64) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := listIndex.ReplaceAllString(wrong.Field, "")
		err = fmt.Errorf("line %d: %s cannot be a JSON %s", lineAt(wrong.Offset), cmp.Or(field, "a report"), wrong.Value)
	} else if wrong, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d is not JSON: %w", lineAt(wrong.Offset), err)
	}
	if err != nil {
		return r, board.Errorf(board.ValidationFailed, "cannot read the report: %.200s", strings.TrimPrefix(err.Error(), "json: ")).Try("muster report KEY prints one to fill in")
	}
	return r, nil
}
