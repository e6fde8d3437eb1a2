package agent

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/acp-go-sdk"

	"muster/internal/board/project"
	"muster/internal/runner/sandbox"
	"muster/internal/runner/secret"
)

func TestWhenALimitResets(t *testing.T) {
	now := time.Date(2027, 1, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"You've hit your 5-hour limit · resets 5:37pm (UTC)":                      "Jan 10 17:38",
		"You've hit your session limit · resets 3pm (America/Bogota)":             "Jan 10 20:01",
		"You've hit your limit · resets 1:30am (Asia/Dhaka)":                      "Jan 10 19:31",
		"You've hit your limit · resets Jan 15, 8am (Europe/Berlin)":              "Jan 15 07:01",
		"5-hour limit reached ∙ resets 2am":                                       "Jan 11 02:01",
		"Claude AI usage limit reached|1799600400":                                "Jan 10 17:00",
		"You’ve hit your usage limit. … try again at Jan 12th, 2027 5:43 PM.":     "Jan 12 17:44",
		"You've hit your usage limit. … try again in 5 days 22 hours 11 minutes.": "Jan 16 10:11",
		"Quota exceeded. Check your plan and billing details.":                    "Jan 10 13:00",
		"You've hit your limit · resets Jan 2, 8am (UTC)":                         "Jan 10 13:00", // a year away, so not believed
		"exceeded retry limit, last status: 429 Too Many Requests":                "Jan 10 12:05",
	} {
		if got := resetOf(text, now).UTC().Format("Jan 2 15:04"); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// scripted is an agent on the SDK's other side. It remembers a conversation only if its id is "kept".
type scripted struct {
	acp.Agent
	conn  chan *acp.AgentSideConnection
	story string
}

func (*scripted) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{ProtocolVersion: acp.ProtocolVersionNumber, AgentCapabilities: acp.AgentCapabilities{LoadSession: true}}, nil
}

func (s *scripted) NewSession(_ context.Context, r acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	if s.story = "new, with " + r.McpServers[0].Stdio.Name; os.Getenv("KEY") == "" {
		return acp.NewSessionResponse{}, &acp.RequestError{Code: -32000, Message: "log in"}
	}
	return acp.NewSessionResponse{SessionId: "kept"}, nil
}

func (s *scripted) LoadSession(_ context.Context, r acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	if s.story = "resumed"; r.SessionId != "kept" {
		return acp.LoadSessionResponse{}, acp.NewMethodNotFound("no such session")
	}
	return acp.LoadSessionResponse{}, nil
}

func (s *scripted) Prompt(ctx context.Context, r acp.PromptRequest) (acp.PromptResponse, error) {
	conn := <-s.conn
	leave, err := conn.RequestPermission(ctx, acp.RequestPermissionRequest{SessionId: r.SessionId, ToolCall: acp.ToolCallUpdate{ToolCallId: "1"}, Options: []acp.PermissionOption{
		{OptionId: "no", Name: "no", Kind: acp.PermissionOptionKindRejectOnce}, {OptionId: "yes", Name: "yes", Kind: acp.PermissionOptionKindAllowOnce},
	}})
	if err != nil {
		return acp.PromptResponse{}, err
	}
	for _, update := range []acp.SessionUpdate{
		acp.UpdateAgentMessageText("Thinking."), acp.StartToolCall("1", "Edit a file"),
		acp.UpdateAgentMessageText(s.story + "; "), acp.UpdateAgentMessageText(string(leave.Outcome.Selected.OptionId) + "; " + r.Prompt[0].Text.Text),
	} {
		_ = conn.SessionUpdate(ctx, acp.SessionNotification{SessionId: r.SessionId, Update: update})
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn, Usage: &acp.Usage{InputTokens: 1_000_000}}, nil
}

func TestMain(m *testing.M) {
	if os.Getenv("BE_AN_AGENT") == "" {
		os.Exit(m.Run())
	}
	s := &scripted{conn: make(chan *acp.AgentSideConnection, 1)}
	conn := acp.NewAgentSideConnection(s, os.Stdout, os.Stdin)
	s.conn <- conn
	<-conn.Done()
}

func TestAnACPAgent(t *testing.T) {
	var log strings.Builder
	turn := func(session, key string) Outcome {
		return Run(t.Context(), Turn{
			Kind: project.ACP, Command: `exec "$BE_AN_AGENT"`, Price: &project.Price{Input: 2},
			Prompt: "hello", Dir: t.TempDir(), Environ: []string{"BE_AN_AGENT=" + os.Args[0], "KEY=" + key}, Policy: sandbox.Policy{Off: true},
			Board: []string{"muster", "mcp"}, Session: Session{ID: session}, Log: &secret.Writer{To: &log}, Mask: strings.Clone, Progress: func() {}, Began: func(Session) {},
		})
	}
	for session, want := range map[string]string{"": "new, with board; yes; hello", "kept": "resumed; yes; hello", "lost": "new, with board; yes; hello"} {
		if o := turn(session, "set"); o.Text != want || o.Trouble != "" || o.Session.ID != "kept" || o.Usage.Estimated != 2 {
			t.Errorf("with the session %q: %+v", session, o)
		}
	}
	if o := turn("", ""); o.Trouble != LoggedOut || !strings.Contains(log.String(), "> Edit a file") {
		t.Errorf("with no key: %+v\n%s", o, log.String())
	}
}

func TestEveryKindCanBeSpokenTo(t *testing.T) {
	for _, name := range project.Kinds {
		if kinds[name].talk == nil {
			t.Errorf("%s is in project.Kinds, but not in kinds", name)
		}
	}
}
