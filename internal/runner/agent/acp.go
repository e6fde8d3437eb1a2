package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"syscall"

	"github.com/coder/acp-go-sdk"
)

// acpAgent is any agent that speaks the Agent Client Protocol.
type acpAgent struct{}

func (acpAgent) talk(ctx context.Context, t Turn, o *Outcome) error {
	cmd := t.command(ctx, nil, "/bin/sh", "-c", t.Command)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	c, talked := &acpClient{turn: t}, errNoStart
	err := t.during(cmd, func() {
		conn := acp.NewClientSideConnection(c, in, out)
		conn.SetLogger(slog.New(slog.DiscardHandler))
		talked = c.converse(ctx, conn, o)
		_ = in.Close()
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) // it is a server, and would wait for more
	})
	const authRequired = -32000
	if refusal, ok := errors.AsType[*acp.RequestError](talked); ok && refusal.Code == authRequired {
		o.Trouble, o.Detail = LoggedOut, refusal.Message
	} else if errors.Is(err, errNoStart) {
		return err
	}
	return talked
}

// acpClient offers the agent no files and no terminal, so that it uses its own, inside the sandbox.
type acpClient struct {
	acpRefusals
	turn Turn

	mu        sync.Mutex
	prompting bool // before that, updates only replay a conversation
	message   strings.Builder
	cost      *float64
}

func (c *acpClient) converse(ctx context.Context, conn *acp.ClientSideConnection, o *Outcome) error {
	t := c.turn
	offer, err := conn.Initialize(ctx, acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	if err != nil {
		return err
	}
	server := &acp.McpServerStdio{Name: "board", Command: t.Board[0], Args: t.Board[1:]}
	for _, pair := range t.Environ {
		if name, value, _ := strings.Cut(pair, "="); name == "MUSTER_URL" || name == "MUSTER_TOKEN" {
			server.Env = append(server.Env, acp.EnvVariable{Name: name, Value: value})
		}
	}
	servers, id := []acp.McpServer{{Stdio: server}}, acp.SessionId(t.Session.ID)
	if id == "" {
		made, err := conn.NewSession(ctx, acp.NewSessionRequest{Cwd: t.Dir, McpServers: servers})
		if id = made.SessionId; err != nil {
			return err
		}
	} else if _, err := conn.LoadSession(ctx, acp.LoadSessionRequest{Cwd: t.Dir, McpServers: servers, SessionId: id}); err != nil || !offer.AgentCapabilities.LoadSession {
		o.Trouble = forgotten
		return err
	}
	o.Session.ID = string(id)
	t.Began(o.Session)
	c.mu.Lock()
	c.prompting = true
	c.mu.Unlock()
	answer, err := conn.Prompt(ctx, acp.PromptRequest{SessionId: id, Prompt: []acp.ContentBlock{acp.TextBlock(t.Prompt)}})
	c.mu.Lock()
	defer c.mu.Unlock()
	t.say("")
	if o.Text = c.message.String(); c.cost != nil {
		o.Session.Cost, o.Costed = max(0, *c.cost), true
	}
	if answer.Usage != nil {
		o.Session.Input, o.Session.Output = tokens(o.Session.Input, answer.Usage.InputTokens), tokens(o.Session.Output, answer.Usage.OutputTokens)
	}
	if err == nil && answer.StopReason != acp.StopReasonEndTurn {
		return fmt.Errorf("it stopped early: %s", answer.StopReason)
	}
	return err
}

func (c *acpClient) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch u := n.Update; {
	case !c.prompting:
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text != nil:
		if _, _ = (noting{c.turn}).Write([]byte(u.AgentMessageChunk.Content.Text.Text)); c.message.Len() < maxLine {
			c.message.WriteString(u.AgentMessageChunk.Content.Text.Text)
		}
	case u.ToolCall != nil:
		c.message.Reset() // only the last message is its answer
		c.turn.tool(">", u.ToolCall.Title)
	case u.UsageUpdate != nil && u.UsageUpdate.Cost != nil && u.UsageUpdate.Cost.Currency == "USD":
		c.cost = &u.UsageUpdate.Cost.Amount
	default:
		c.turn.Progress()
	}
	return nil
}

// RequestPermission allows each thing once. The sandbox is what limits it.
func (*acpClient) RequestPermission(_ context.Context, r acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	for _, option := range r.Options {
		if option.Kind == acp.PermissionOptionKindAllowOnce {
			return acp.RequestPermissionResponse{Outcome: acp.RequestPermissionOutcome{Selected: &acp.RequestPermissionOutcomeSelected{OptionId: option.OptionId}}}, nil
		}
	}
	return acp.RequestPermissionResponse{Outcome: acp.RequestPermissionOutcome{Cancelled: &acp.RequestPermissionOutcomeCancelled{}}}, nil
}
