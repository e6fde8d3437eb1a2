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
		if len(value) < shortest {
			continue
		}
		forms = append(forms, []byte(value))
		for _, html := range []bool{true, false} {
			var quoted bytes.Buffer
			encoder := json.NewEncoder(&quoted)
			encoder.SetEscapeHTML(html)
			_ = encoder.Encode(value) // any text can be written
			forms = append(forms, quoted.Bytes()[1:quoted.Len()-len("\"\n")])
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

	mu     sync.Mutex
	values Values
	forms  [][]byte
	held   []byte
}

// Hide adds values to those that are masked.
func (w *Writer) Hide(values Values) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.values = append(w.values, values...)
	w.forms = w.values.forms()
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := slices.Concat(w.held, p)
	w.held = nil
	// The start of a long secret is held before a shorter one is looked for, since it may contain that.
	for _, form := range w.forms {
		text = bytes.ReplaceAll(text, form, masked)
		end := len(text) - overlap(text, form)
		text, w.held = text[:end], slices.Concat(text[end:], w.held)
	}
	_, err := w.To.Write(mask(text, nil))
	return len(p), err
}

// overlap returns the length of the longest end of a text that is the start of a secret.
func overlap(text, form []byte) int {
	n := min(len(form)-1, len(text))
	for !bytes.HasSuffix(text, form[:n]) {
		n--
	}
	return n
}

// Flush writes what was held back.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.To.Write(mask(w.held, w.forms))
	w.held = nil
}
