package keeper

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// A run's log keeps the start of its output and the end, so that a runaway cannot fill the disk.
const (
	headLimit = 64 << 20
	tailLimit = 1 << 20
)

// output copies what a run writes to its log.
type output struct {
	pipe   *os.File // the run's end
	reader *os.File
	copied chan struct{}
	log    log
}

func capture(path string) (*output, error) {
	reader, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o := &output{pipe: pipe, reader: reader, copied: make(chan struct{}), log: log{path: path, room: headLimit}}
	go func() {
		defer close(o.copied)
		_, _ = io.CopyBuffer(&o.log, struct{ io.Reader }{reader}, make([]byte, 8<<10))
	}()
	return o, nil
}

// finish takes the last of the output, and returns why the log could not be written.
func (o *output) finish() error {
	_ = o.pipe.Close()
	select {
	case <-o.copied:
	case <-time.After(2 * time.Second): // something outside the run was handed the pipe
	}
	_ = o.reader.Close()
	<-o.copied
	return o.log.close()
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
