package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"muster/internal/board"
	"muster/internal/runner/repo"
)

// openShop makes a project with agents that take no time, on a local remote of 2,000 files.
func (f *fleet) openShop(ctx context.Context) error {
	const setUp = `git init -q -b main source; cd source
		for d in $(seq 40); do mkdir d$d; for n in $(seq 50); do seq $((d * 1000 + n)) $((d * 1000 + n + 700)) > d$d/f$n; done; done
		git add -A; git commit -qm first; git clone -q --bare . ../shop.git`
	cmd := exec.CommandContext(ctx, "sh", "-ec", setUp)
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), repo.Env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	file := fmt.Sprintf(`{"repo": %q, "land": "merge", "gate": "true", "worker": "coder", "reviewer": "checker", "agents": {
		"coder": {"kind": "command", "command": %q, "writable": [%q]}, "checker": {"kind": "command", "command": "echo VERDICT: APPROVE"}}}`,
		filepath.Join(f.dir, "shop.git"), f.announce()+"; echo x > $MUSTER_TICKET", f.pipe.Name())
	if _, err := f.http[0].ApplyProject(ctx, "shop", "", []byte(file)); err != nil {
		return err
	}
	time.Sleep(5 * time.Second) // for each host to clone it
	return nil
}

func landing(ctx context.Context, f *fleet) error {
	if err := f.openShop(ctx); err != nil {
		return err
	}
	var landed []time.Duration
	running, err := collect(21, func(i int) (took time.Duration, err error) {
		began := time.Now()
		if _, _, err = f.http[i%3].Add(ctx, board.Draft{Title: "change", Project: "shop"}); err == nil {
			_, err = f.started()
		}
		if took = time.Since(began); err == nil {
			err = f.drain(ctx)
		}
		landed = append(landed, time.Since(began))
		return took, err
	})
	if err != nil {
		return err
	}
	whole, _ := collect(len(landed), func(i int) (time.Duration, error) { return landed[i], nil })
	row("A project's ticket, from its request to a running agent", fmt.Sprintf("p50 %s, worst %s", ms(running.at(50)), ms(running.at(100))))
	row("The same, to landed and confirmed", fmt.Sprintf("p50 %s, worst %s", ms(whole.at(50)), ms(whole.at(100))))
	return nil
}
