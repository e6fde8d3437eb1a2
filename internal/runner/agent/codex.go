package agent

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
)

// codex is OpenAI's Codex. Its own sandbox cannot start inside Muster's, and would let it read Muster's keys.
var codex = kind{
	talk:         talkToCodex,
	keys:         []string{"CODEX_API_KEY", "OPENAI_API_KEY"},
	keysSuffice:  true,
	status:       []string{"codex", "login", "status"},
	statusRemedy: "as the daemon's user, codex login; or muster secret set CODEX_API_KEY",
}

type codexEvent struct {
	Type, Message string
	ThreadID      string `json:"thread_id"`
	Error         struct{ Message string }
	Usage         struct {
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
	}
	Item struct {
		Type, Text, Command, Tool string
		Output                    string `json:"aggregated_output"`
		Changes                   []struct{ Path string }
	}
}

var (
	codexLoggedOut   = regexp.MustCompile(`(?i)status 401|sign in again|log in again`)
	codexLimited     = regexp.MustCompile(`(?i)usage limit|quota exceeded|status: 429`)
	codexUnavailable = regexp.MustCompile(`(?i)at capacity|high demand|status 5\d\d|disconnected|error sending request`)
)

func codexTrouble(message string) Trouble {
	switch {
	case codexLoggedOut.MatchString(message):
		return LoggedOut
	case codexLimited.MatchString(message):
		return Limited
	case codexUnavailable.MatchString(message):
		return Unavailable
	}
	return Failed
}

func talkToCodex(ctx context.Context, t Turn, o *Outcome) error {
	program, _ := json.Marshal(t.Board[0]) // JSON's texts and lists are TOML's too
	rest, _ := json.Marshal(t.Board[1:])
	args := []string{
		"codex", "exec", "--json", "-C", t.Dir, "-s", "danger-full-access", "-c", `approval_policy="never"`, "-c", "analytics.enabled=false",
		"-c", "shell_environment_policy.ignore_default_excludes=false", // which keeps its key from the commands that it runs
		"-c", "mcp_servers.board={command=" + string(program) + ",args=" + string(rest) + `,env_vars=["MUSTER_URL","MUSTER_TOKEN"],required=true,default_tools_approval_mode="approve"}`,
	}
	if t.Model != "" {
		args = append(args, "-m", t.Model)
	}
	args = append(args, t.Args...)
	if t.Session.ID != "" {
		args = append(args, "resume", t.Session.ID)
	}
	env := []string{t.borrow("codex", "CODEX_HOME", "auth.json", "config.toml")}
	t.Environ = append(slices.Clone(t.Environ), "TZ=UTC") // it words a limit's reset with no zone
	complaint, err := stream(t, t.command(ctx, env, append(args, "-")...), func(e codexEvent) { e.apply(t, o) })
	if strings.Contains(complaint, "no rollout found") {
		o.Trouble = forgotten
	}
	return err
}

func (e codexEvent) apply(t Turn, o *Outcome) {
	switch item := e.Item; e.Type + " " + item.Type {
	case "thread.started ":
		o.Session.ID = e.ThreadID
		t.Began(o.Session)
	case "turn.completed ":
		o.Session.Input, o.Session.Output = tokens(e.Usage.Input), tokens(e.Usage.Output)
	case "turn.failed ":
		o.Trouble = codexTrouble(e.Error.Message)
		o.Detail, o.Until = e.Error.Message, resetOf(e.Error.Message, time.Now())
	case "error ":
		t.say("  %s", e.Message)
	case "item.completed agent_message":
		o.Text = item.Text
		t.Progress()
		t.say("%s", item.Text)
	case "item.started command_execution", "item.started mcp_tool_call":
		t.tool(">", item.Command+item.Tool)
	case "item.completed command_execution":
		t.tool("<", item.Output)
	case "item.completed file_change":
		for _, change := range item.Changes {
			t.tool(">", "edit "+change.Path)
		}
	case "item.completed reasoning":
		t.Progress()
	}
}
