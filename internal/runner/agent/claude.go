package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

// claude is Claude Code. Muster's sandbox confines it, so it is allowed its tools outright.
var claude = kind{
	talk:         talkToClaude,
	keys:         []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
	status:       []string{"claude", "auth", "status", "--text"},
	statusRemedy: "as the daemon's user, claude auth login; or claude setup-token, and muster secret set CLAUDE_CODE_OAUTH_TOKEN",
}

type claudeEvent struct {
	Type, Subtype, Error string
	Model                string
	SessionID            string `json:"session_id"`
	Message              struct {
		Content []struct {
			Type, Text, Name string
			Input, Content   json.RawMessage
		}
	}
	RateLimit struct {
		Status   string
		ResetsAt int64
	} `json:"rate_limit_info"`

	IsError    bool `json:"is_error"`
	Status     int  `json:"api_error_status"`
	Result     string
	Errors     []string
	Cost       float64 `json:"total_cost_usd"`
	ModelUsage map[string]struct{ InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens int64 }
}

func talkToClaude(ctx context.Context, t Turn, o *Outcome) error {
	const tools = "Read,Edit,Write,Grep,Glob,Bash"
	type server struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}
	servers, _ := json.Marshal(map[string]map[string]server{"mcpServers": {"board": {t.Board[0], t.Board[1:]}}})
	args := []string{
		"claude", "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk", "--tools", tools, "--allowedTools", tools + ",mcp__board",
		"--setting-sources", "user", // so that the repository's hooks do not run
		"--strict-mcp-config", "--mcp-config", string(servers), "--max-budget-usd", fmt.Sprintf("%.4f", max(t.Budget, 0.0001)),
	}
	if t.Model != "" {
		args = append(args, "--model", t.Model)
	}
	if t.Session.ID != "" {
		args = append(args, "--resume", t.Session.ID)
	}
	env := []string{
		t.borrow("claude", "CLAUDE_CONFIG_DIR", ".credentials.json", "settings.json"), "CLAUDE_CODE_TMPDIR=" + t.Home,
		"CLAUDE_CODE_DISABLE_ATTACHMENTS=1", // or @/a/path in a ticket would send that file
		"CLAUDE_CODE_MAX_RETRIES=2", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	}
	if address := os.Getenv("ANTHROPIC_BASE_URL"); address != "" {
		env = append(env, "ANTHROPIC_BASE_URL="+address)
	}
	r := claudeReader{Turn: t, o: o}
	complaint, err := stream(t, t.command(ctx, env, slices.Concat(args, t.Args)...), r.take)
	if strings.Contains(complaint+o.Detail, "No conversation found") {
		o.Trouble = forgotten
	}
	return err
}

type claudeReader struct {
	Turn
	o     *Outcome
	cause string // of the last failed request
}

func (r *claudeReader) take(e claudeEvent) {
	r.cause = cmp.Or(e.Error, r.cause)
	switch {
	case e.Subtype == "init":
		r.o.Session.ID = e.SessionID
		r.o.Model = e.Model
		r.Began(r.o.Session)
	case e.Subtype == "api_retry":
		r.say("  retrying: %s", e.Error)
	case e.Type == "rate_limit_event" && e.RateLimit.Status == "rejected" && e.RateLimit.ResetsAt > 0 && e.RateLimit.ResetsAt < time.Now().Add(longestPause).Unix():
		r.o.Until = time.Unix(e.RateLimit.ResetsAt, 0)
	case e.Type == "result":
		r.finish(e)
	}
	for _, block := range e.Message.Content {
		switch block.Type {
		case "text":
			r.Progress()
			r.say("%s", block.Text)
		case "tool_use":
			r.tool(">", block.Name+" "+string(block.Input))
		case "tool_result":
			r.tool("<", string(block.Content))
		}
	}
}

func (r *claudeReader) finish(e claudeEvent) {
	o := r.o
	o.Text, o.Costed = e.Result, true
	o.Session = Session{ID: o.Session.ID, Cost: dollars(e.Cost)}
	for _, u := range e.ModelUsage {
		o.Session.Input = tokens(o.Session.Input, u.InputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens)
		o.Session.Output = tokens(o.Session.Output, u.OutputTokens)
	}
	if !e.IsError {
		return
	}
	o.Detail = cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.Subtype)
	switch {
	case e.Subtype == "error_max_budget_usd":
		o.Trouble = OverBudget
	case r.cause == "authentication_failed" || e.Status == http.StatusUnauthorized:
		o.Trouble = LoggedOut
	case r.cause == "rate_limit" || r.cause == "billing_error" || e.Status == http.StatusTooManyRequests:
		o.Trouble = Limited
		if o.Until.IsZero() {
			o.Until = resetOf(o.Detail, time.Now())
		}
	case r.cause == "server_error" || e.Status >= http.StatusInternalServerError:
		o.Trouble = Unavailable
	default:
		o.Trouble = Failed
	}
}
