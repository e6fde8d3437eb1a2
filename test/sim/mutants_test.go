package sim

import (
	"os/exec"
	"testing"

	"muster/test/mutant"
)

// Each is the product without one protection. P7's protections are I/O, so a storm tries its mutant.
var mutants = []struct{ promise, without, file, has, gets string }{
	{"P1", "the fence check", "ownership/fence.go", "case f.Held() && f == current:", "case current.Held():"},
	{"P2", "the freeze", "recovery/tenure.go", "return t.Offer.Grace - t.Beat(),", "return time.Hour,"},
	{"P2", "the challenge", "recovery/plan.go", "Action{step, h.Grace,", "Action{step, 0,"},
	{"P2", "a copy's wait", "ownership/host.go", "h.Booted() && h.Home != here", "false"},
	{"P3", "the commit's conditions", "internal/ledger/change.go", "c.reads[string(key)] = entry", ""},
	{"P4", "the takeover", "recovery/plan.go", "if !h.In(t.Fence.Boot) {", "if false {"},
	{"P5", "the bound on attempts", "internal/board/ticket.go", "MaxAttempts  = 3", "MaxAttempts = 6"},
	{"P5", "the bound on returns", "internal/board/ticket.go", "MaxReturns = 3", "MaxReturns = 6"},
	{"P5", "excusing a host's fault", "internal/board/run.go", "case end.Outcome == Failed:", "case end.Outcome == Failed || end.Outcome == Lost:"},
	{"P6", "reading the verdict", "internal/board/verdict.go", "Approves: first == ApproveLine", "Approves: true"},
	{"P6", "the landing", "internal/board/landing.go", "return p == nil || p.Land != project.NoLand", "return p.Land == project.NoLand"},
}

func TestEachCheckerCatchesItsMutant(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.promise+" without "+m.without, func(t *testing.T) {
			overlay := mutant.Overlay(t, m.file, m.has, m.gets)
			mutant.Caught(t, exec.CommandContext(t.Context(), "go", "test", overlay, "-vet=off", "-ldflags=-s", "-run", "EverySeed", "-promise", m.promise), m.promise)
		})
	}
}
