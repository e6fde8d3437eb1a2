package agent

import (
	"context"
	"io"
	"strings"
)

// talkToCommand is for any program: the prompt goes in, and its output is its answer.
func talkToCommand(ctx context.Context, t Turn, o *Outcome) error {
	out, log := &head{room: 64 << 10}, noting{t}
	cmd := t.command(ctx, nil, "/bin/sh", "-c", t.Command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(t.Prompt), io.MultiWriter(log, out), log
	err := t.during(cmd, func() {})
	o.Text = string(out.kept)
	return err
}

// noting takes any output for progress.
type noting struct{ Turn }

func (n noting) Write(p []byte) (int, error) {
	n.Progress()
	return n.Log.Write(p)
}
