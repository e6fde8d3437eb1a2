package test

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var stormMutants = flag.Bool("storm-mutants", false, "also try the mutants that only a storm can catch")

// A mutant is the product without one protection. It exists only as an overlay for the compiler.
var mutants = []struct {
	promise, without, file, has, gets string
	storm                             bool // the simulator has no such part
}{
	{"P1", "the fence check", "ownership/fence.go", "case f.Held() && f == current:", "case current.Held():", false},
	{"P2", "the freeze", "recovery/tenure.go", "return t.Offer.Grace - t.Beat(),", "return time.Hour,", false},
	{"P2", "the challenge", "recovery/plan.go", "Action{step, h.Grace,", "Action{step, 0,", false},
	{"P2", "a copy's wait", "ownership/host.go", "h.Booted() && h.Home != here", "false", false},
	{"P3", "the commit's conditions", "internal/ledger/change.go", "c.reads[string(key)] = entry", "", false},
	{"P4", "the takeover", "recovery/plan.go", "if !h.In(t.Fence.Boot) {", "if false {", false},
	{"P5", "the bound on attempts", "internal/board/ticket.go", "MaxAttempts  = 3", "MaxAttempts = 6", false},
	{"P5", "excusing a host's fault", "internal/board/run.go", "case end.Outcome == Failed:", "case end.Outcome == Failed || end.Outcome == Lost:", false},
	{"P6", "reading the verdict", "internal/board/verdict.go", "Approves: first == ApproveLine", "Approves: true", false},
	{"P7", "salvage", "internal/runner/janitor.go", "return tree.Bundle(ctx, state, true, to)", "_ = state; return nil", true},
}

// It is not parallel, since its builds would starve the others.
func TestEachCheckerCatchesItsMutant(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.promise+" without "+m.without, func(t *testing.T) {
			f := emptyFleet(t)
			source, err := os.ReadFile(filepath.Join("..", m.file))
			if f.must(err); strings.Count(string(source), m.has) != 1 {
				t.Fatalf("%s no longer has %q once", m.file, m.has)
			}
			overlay := f.overlay(m.file, strings.Replace(string(source), m.has, m.gets, 1))
			cmd := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-ldflags=-s", "./sim", "-run", "EverySeed", "-promise", m.promise)
			if m.storm && !*stormMutants {
				t.Skip("it takes a storm of minutes: pass -storm-mutants")
			} else if m.storm {
				cmd = exec.CommandContext(t.Context(), os.Args[0], "-test.run", "Storm/Embedded", "-faults", "32")
				cmd.Env = append(os.Environ(), builtVariable+"="+f.build(overlay))
			}
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), m.promise+": ") {
				t.Errorf("it went unnoticed: %v\n%.4000s", err, out)
			}
		})
	}
}

// overlay returns a file that has the compiler take another text for one of the product's files.
func (f *fleet) overlay(file, text string) (path string) {
	f.Helper()
	source, err := filepath.Abs(filepath.Join("..", file))
	f.must(err)
	other, path := filepath.Join(f.dir, "other.go"), filepath.Join(f.dir, "overlay.json")
	replace, _ := json.Marshal(map[string]map[string]string{"Replace": {source: other}})
	f.must(errors.Join(os.WriteFile(other, []byte(text), 0o600), os.WriteFile(path, replace, 0o600)))
	return path
}

func (f *fleet) build(overlay string) (binary string) {
	f.Helper()
	binary = filepath.Join(f.dir, "other")
	f.run("", "env", "CGO_ENABLED=0", "go", "build", "-overlay", overlay, "-o", binary, "muster/cmd/muster")
	return binary
}
