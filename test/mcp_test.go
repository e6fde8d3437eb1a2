package test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"muster/internal/api/wire"
	"muster/internal/board"
)

// agent is the SDK's client, talking to a muster mcp process.
type agent struct {
	*mcp.ClientSession
	f *fleet
}

func (h *host) connect(token string, flags ...string) agent {
	h.f.Helper()
	cmd := exec.CommandContext(h.f.Context(), binary, append([]string{"mcp", "--data-dir", h.Dir}, flags...)...)
	cmd.Env = append(slices.Clone(h.Env), "MUSTER_TOKEN="+token)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(h.f.ctx(), &mcp.CommandTransport{Command: cmd}, nil)
	h.f.must(err)
	h.f.Cleanup(func() { _ = session.Close() })
	return agent{session, h.f}
}

// call calls a tool, and checks that its answer has some text. It is an error if that is a code.
func (a agent) call(tool, arguments, want string) {
	a.f.Helper()
	result, err := a.CallTool(a.f.ctx(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	a.f.must(err)
	if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, want) || result.IsError != (want == strings.ToUpper(want)) {
		a.f.Fatalf("%s %s: got %s, want %s", tool, arguments, text, want)
	}
}

func (a agent) tools() (names []string) {
	for tool, err := range a.Tools(a.f.ctx(), nil) {
		a.f.must(err)
		if schema, _ := json.Marshal(tool.InputSchema); strings.Contains(string(schema), "$ref") {
			a.f.Errorf("the schema of %s is not whole: %s", tool.Name, schema)
		}
		names = append(names, tool.Name)
	}
	return names
}

func TestAgentsWorkAndReviewOverMCP(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	ada, err := a.API.Token(f.ctx(), wire.TokenRequest{Person: "ada"})
	f.must(err)
	worker, twin, reviewer, person := a.connect(""), a.connect(""), a.connect("", "--agent", "judge"), a.connect(ada.Token)
	if slices.Contains(worker.tools(), "answer") || !slices.Contains(person.tools(), "answer") || !strings.Contains(worker.InitializeResult().Instructions, "agent:mcp") {
		t.Errorf("with no token it is not a mere agent: %v", worker.tools())
	}
	const evidence = `, "evidence": [{"kind": "command", "cmd": "make", "exit_code": 0}]`

	worker.call("add", `{"title": "x", "run": "id"}`, "FORBIDDEN")
	worker.call("add", `{"titel": "x"}`, "VALIDATION_FAILED")
	person.call("add", `{"title": "Tax & total", "accept": ["works"], "mode": "human"}`, `"key":"T-1"`)
	worker.call("list", `{"ready": true, "search": "TAX &", "status": ["todo", "backlog"]}`, `"key":"T-1"`)
	worker.call("claim", `{"key": "T-1"}`, `"holder":"agent:mcp"`)
	worker.call("move", `{"key": "T-1", "status": "awaiting", "code": "E1", "reason": "Which tax?"}`, `"awaiting"`)
	person.call("inbox", `{}`, "Which tax?")
	person.call("answer", `{"key": "T-1", "text": "Sales tax."}`, `"todo"`)

	worker.call("claim", `{"key": "T-1"}`, `"answer":"Sales tax."`)
	person.call("move", `{"key": "T-1", "status": "todo"}`, `"todo"`)
	twin.call("claim", `{"key": "T-1"}`, `"generation":3`)
	worker.call("heartbeat", `{"key": "T-1"}`, "FENCE_SUPERSEDED") // though it has the same name
	twin.call("report", `{"key": "T-1"}`, `"text":"works"`)
	twin.call("deliver", `{"key": "T-1", "report": {"conclusion": "Done.", `+meets(1)+evidence+`}}`, `"in_review"`)

	a.awaitTicket("T-2", board.Todo)
	worker.call("claim", `{"key": "T-2"}`, "SELF_REVIEW")
	reviewer.call("claim", `{"key": "T-2"}`, `"review_of":"T-1"`)
	reviewer.call("deliver", `{"key": "T-2", "report": {"conclusion": "VERDICT: APPROVE", `+meets(3)+evidence+`}}`, `"in_review"`)
	reviewer.call("wait", `{"keys": ["T-2"]}`, `"result":"done"`)
	reviewer.call("approve", `{"key": "T-1"}`, "FORBIDDEN")
	person.call("approve", `{"key": "T-1"}`, `"status":"done"`)
	worker.call("show", `{"key": "../hosts"}`, "VALIDATION_FAILED")

	a.awaitTicket(a.add(board.Draft{Run: "echo hello"}), board.Done)
	worker.call("logs", `{"key": "T-3"}`, "hello")
}

// meets is the part of a report that answers so many items with its first anchor.
func meets(items int) string {
	answers := make([]string, items)
	for i := range answers {
		answers[i] = fmt.Sprintf(`{"item":%d,"status":"met","evidence":[1]}`, i+1)
	}
	return `"acceptance":[` + strings.Join(answers, ",") + "]"
}
