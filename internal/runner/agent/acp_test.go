package agent

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"muster/internal/board/project"
	"muster/internal/runner/sandbox"
)

// An agent's lines, in the order that it says them.
const (
	acpGreeting = `{"id":1,"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}}`
	acpSession  = `{"id":2,"result":{"sessionId":"s"}}`
	acpChunk    = `{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"%s"}}}}`
	acpTool     = `{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":"1","title":"Edit"}}}`
	acpCost     = `{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"usage_update","used":1,"size":2,"cost":{"currency":"USD","amount":%s}}}}`
	acpAsk      = `{"id":"q","method":"session/request_permission","params":{"sessionId":"s","options":[{"optionId":"yes","name":"y","kind":"allow_once"}],"toolCall":{"toolCallId":"1","title":"%s"}}}`
	acpEnd      = `{"id":3,"result":{"stopReason":"end_turn"}}`
)

func TestAnACPAgentThatSaysALot(t *testing.T) {
	say := func(line string) string { return "echo '" + line + "'\n" }
	padded := func(format string, size int) string {
		before, after, _ := strings.Cut(format, "%s")
		return fmt.Sprintf("printf %%s '%s'; head -c %d /dev/zero | tr '\\0' x; %s", before, size-len(before+after), say(after))
	}
	word := fmt.Sprintf(acpChunk, "x")
	burst := "yes '" + word + "' | head -n 5000\n"
	for name, c := range map[string]struct {
		replay, turn string
		want         int // bytes in its answer
	}{
		"a burst of updates":          {"", burst, 5000},
		"a long history to replay":    {burst, say(word), 1},
		"a line at the limit":         {"", padded(acpChunk, maxLine), maxLine - len(word) + 1},
		"a line ten times past it":    {"", padded(acpChunk, 10*maxLine) + say(word), 1},
		"a request that holds a file": {"", padded(acpAsk, maxLine) + "read -r leave; case $leave in *yes*) " + say(word) + "esac\n", 1},
	} {
		const next = "read -r _\n"
		o := Run(t.Context(), Turn{
			Kind: project.ACP, Command: next + say(acpGreeting) + next + c.replay + say(acpSession) + next + c.turn + say(acpEnd) + next,
			Dir: t.TempDir(), Environ: []string{"PATH=/usr/bin:/bin"}, Policy: sandbox.Policy{Off: true}, Board: []string{"muster"}, Session: Session{ID: "kept"},
			Log: io.Discard, Mask: strings.Clone, Progress: func() {}, Began: func(Session) {},
		})
		if o.Trouble != "" || len(o.Text) != c.want || o.Session.ID != "kept" {
			t.Errorf("%s: an answer of %d bytes in the session %q, and %q: %.200s", name, len(o.Text), o.Session.ID, o.Trouble, o.Detail)
		}
	}
}
