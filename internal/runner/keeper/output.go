package keeper

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"muster/internal/runner/secret"
)

// A run's log keeps the start of its output and the end, so that a runaway cannot fill the disk.
const (
	headLimit    = 64 << 20
	tailLimit    = 1 << 20
	excerptLimit = 64 << 10
)

// output copies what a run writes to its log. Both streams share one pipe, which
// keeps their order, unless standard output is being listened to.
type output struct {
	pipes, readers []*os.File // the run's ends, and the keeper's
	copied         sync.WaitGroup
	log            log
	masked         secret.Writer // before the log
	heard          excerpt
}

func capture(l Launch) (*output, error) {
	o := &output{log: log{path: l.Log, room: headLimit}}
	o.masked.To = &o.log
	o.masked.Hide(l.Masks)
	err := o.open(&o.masked)
	if err == nil && l.Answers {
		err = o.open(&o.heard)
	} else if err == nil && l.Listen {
		err = o.open(io.MultiWriter(&o.masked, &o.heard))
	}
	if err != nil {
		_ = o.finish()
	}
	return o, err
}

func (o *output) open(to io.Writer) error {
	reader, pipe, err := os.Pipe()
	if err == nil {
		o.pipes, o.readers = append(o.pipes, pipe), append(o.readers, reader)
		o.copied.Go(func() { _, _ = io.CopyBuffer(to, struct{ io.Reader }{reader}, make([]byte, 8<<10)) })
	}
	return err
}

func (o *output) stdout() *os.File { return o.pipes[len(o.pipes)-1] }

// finish takes the last of the output, and returns why the log could not be written.
func (o *output) finish() error {
	for i, pipe := range o.pipes {
		_ = pipe.Close()
		_ = o.readers[i].SetReadDeadline(time.Now().Add(2 * time.Second)) // something outside the run may have been handed the pipe
		defer o.readers[i].Close()
	}
	o.copied.Wait()
	o.masked.Flush()
	return o.log.close()
}

// excerpt keeps the start of a stream.
type excerpt []byte

func (e *excerpt) Write(p []byte) (int, error) {
	*e = append(*e, p[:min(len(p), excerptLimit-len(*e))]...)
	return len(p), nil
}

// log never fails a write, since that would stop the run.
type log struct {
	path string
	file *os.File
	err  error
	room int
	past int // bytes beyond the head
	tail []byte
}

func (l *log) Write(p []byte) (int, error) {
	head := min(len(p), l.room)
	l.store(p[:head])
	l.room, l.past = l.room-head, l.past+len(p)-head
	if l.tail = append(l.tail, p[head:]...); len(l.tail) > 2*tailLimit {
		l.tail = append(l.tail[:0], l.tail[len(l.tail)-tailLimit:]...)
	}
	return len(p), nil
}

func (l *log) store(p []byte) {
	if len(p) == 0 || l.err != nil {
		return
	}
	if l.file == nil {
		_ = os.MkdirAll(filepath.Dir(l.path), 0o700) // if it fails, so does the next line
		if l.file, l.err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); l.err != nil {
			return
		}
	}
	_, l.err = l.file.Write(p)
}

func (l *log) close() error {
	if l.past > tailLimit {
		l.store(fmt.Appendf(nil, "\n[muster: %d bytes of output left out]\n", l.past-tailLimit))
	}
	l.store(l.tail[max(0, len(l.tail)-tailLimit):])
	if l.file != nil {
		_ = l.file.Close()
	}
	return l.err
}
