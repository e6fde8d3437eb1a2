package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"sync"
)

// shortest is the least length that is masked. A shorter value would match ordinary text.
const shortest = 8

var (
	masked = []byte("[secret]")
	token  = regexp.MustCompile(`mst1_[\w-]{20,}\.[\w-]{20,}`)
)

// Values are secrets to be masked. Muster's own tokens always are.
type Values []string

// forms returns each value as it is and in both ways that JSON is written, the longest first.
func (v Values) forms() (forms [][]byte) {
	for _, value := range v {
		for _, html := range []bool{true, false} {
			var quoted bytes.Buffer
			encoder := json.NewEncoder(&quoted)
			if encoder.SetEscapeHTML(html); len(value) >= shortest && encoder.Encode(value) == nil {
				forms = append(forms, []byte(value), quoted.Bytes()[1:quoted.Len()-2])
			}
		}
	}
	slices.SortStableFunc(forms, func(a, b []byte) int { return cmp.Or(cmp.Compare(len(b), len(a)), bytes.Compare(a, b)) })
	return slices.CompactFunc(forms, bytes.Equal)
}

// Mask returns a text, or JSON, without them.
func (v Values) Mask(text []byte) []byte { return mask(text, v.forms()) }

func mask(text []byte, forms [][]byte) []byte {
	for _, form := range forms {
		text = bytes.ReplaceAll(text, form, masked)
	}
	return token.ReplaceAllLiteral(text, masked)
}

// Writer masks a stream. It holds back only what could be the start of a secret.
type Writer struct {
	To io.Writer

	mu    sync.Mutex
	forms [][]byte
	held  []byte
}

// Hide adds values to those that are masked.
func (w *Writer) Hide(values Values) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forms = append(w.forms, values.forms()...)
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := append(w.held, p...) //nolint:gocritic // held is replaced below
	for _, form := range w.forms {
		text = bytes.ReplaceAll(text, form, masked)
	}
	keep := 0
	for _, form := range w.forms {
		for n := min(len(form)-1, len(text)); n > keep; n-- {
			if bytes.HasSuffix(text, form[:n]) {
				keep = n
			}
		}
	}
	w.held = slices.Clone(text[len(text)-keep:])
	_, err := w.To.Write(mask(text[:len(text)-keep], nil))
	return len(p), err
}

// Flush writes what was held back.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.To.Write(w.held)
	w.held = nil
}
