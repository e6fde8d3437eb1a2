package project

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Phase names one step of a pipeline.
type Phase string

// The phases that Muster knows. A project can add others before Review, by giving them prompts.
const (
	Triage    Phase = "triage"
	Research  Phase = "research"
	Plan      Phase = "plan"
	Implement Phase = "implement"
	Verify    Phase = "verify"

	// These three are detours, and in no pipeline.
	Remediate Phase = "remediate"
	Conflict  Phase = "conflict"
	Direct    Phase = "direct"

	Review        Phase = "review"
	PR            Phase = "pr"
	MonitorMerge  Phase = "monitor-merge"
	MonitorDeploy Phase = "monitor-deploy"
	Teardown      Phase = "teardown"
)

var (
	// tail follows the worker's phases, whether or not a pipeline lists it.
	tail = Pipeline{Review, PR, MonitorMerge, MonitorDeploy, Teardown}
	full = slices.Concat(Pipeline{Triage, Research, Plan, Implement, Verify}, tail)
)

// Pipeline is a project's phases, in order.
type Pipeline []Phase

// UnmarshalJSON takes a list, or names in one text.
func (p *Pipeline) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]Phase)(p))
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		*p = append(*p, Phase(name))
	}
	return nil
}

// Work returns the phases that the worker does.
func (p Pipeline) Work() Pipeline {
	return slices.DeleteFunc(slices.Clone(p), func(phase Phase) bool { return slices.Contains(tail, phase) })
}

// Edits reports whether the phase may change the repository. The others write only a document.
func (p Phase) Edits() bool {
	return !slices.Contains(Pipeline{Triage, Research, Plan, Verify, Review, Direct}, p)
}

func (p *Project) settlePipeline(complain Complain) {
	const maxPhases = 16
	for i, phase := range p.Pipeline {
		p.Pipeline[i] = Phase(strings.ReplaceAll(string(keyword(phase)), "_", "-"))
	}
	if len(p.Pipeline) == 0 {
		p.Pipeline = Pipeline{Implement}
	} else if slices.Equal(p.Pipeline, Pipeline{"full"}) {
		p.Pipeline = slices.Clone(full)
	}
	work, places := p.Pipeline.Work(), make([]int, len(p.Pipeline))
	for i, phase := range p.Pipeline {
		places[i] = slices.Index(full, phase)
	}
	switch {
	case len(p.Pipeline) > maxPhases:
		complain("pipeline", fmt.Sprintf("has more than %d phases", maxPhases))
	case !slices.Contains(work, Implement):
		complain("pipeline", "must have the phase implement, or be full")
	case !slices.Equal(work, p.Pipeline[:len(work)]):
		complain("pipeline", "must have the worker's phases before review")
	case !slices.IsSorted(slices.DeleteFunc(places, func(place int) bool { return place < 0 })):
		complain("pipeline", "must keep the order triage, research, plan, implement, verify, review")
	}
	for i, phase := range work {
		if !slices.Contains(full, phase) && p.Prompts[string(phase)] == "" || phase == Remediate || phase == Conflict || phase == Direct {
			complain("pipeline", fmt.Sprintf("%.40q is not a phase of the full pipeline, and has no prompt of its own", phase))
		} else if slices.Contains(work[:i], phase) {
			complain("pipeline", fmt.Sprintf("has %s twice", phase))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Prompts)) {
		if _, err := p.Prompt(Brief{Phase: Phase(name)}); err != nil {
			complain("prompts."+name, err.Error())
		} else if prompts().Lookup(name) == nil && !slices.Contains(work, Phase(name)) {
			complain("prompts."+name, "is for no phase")
		}
	}
}
