package importfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"muster/internal/board"
)

// MaxReportBytes limits a report's file. The board's limit on its text is lower.
const MaxReportBytes = 1 << 20

// ParseReport reads a report: JSON, which may have comments and trailing commas.
func ParseReport(data []byte) (r board.Report, err error) {
	if len(data) > MaxReportBytes {
		return r, board.Errorf(board.TooLarge, "the report is over %d MiB", MaxReportBytes>>20).Try("cite long output as evidence, and leave it out")
	}
	if data, err = asSaved(data); err != nil {
		return r, err
	}
	if data, err = hujson.Standardize(append(data, '\n')); err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&r)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		line := 1 + bytes.Count(data[:wrong.Offset], []byte("\n"))
		err = fmt.Errorf("line %d: %s cannot be a JSON %s", line, strings.TrimSpace("its "+wrong.Field+" "), wrong.Value)
	}
	if err != nil {
		cause := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "hujson: "), "json: ")
		return r, board.Errorf(board.ValidationFailed, "cannot read the report: %.200s", cause).Try("muster report KEY prints one to fill in")
	}
	return r, nil
}
