package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"syscall"

	"github.com/coder/acp-go-sdk"
)

// talkToACP is for any agent that speaks the Agent Client Protocol.
func talkToACP(ctx context.Context, t Turn, o *Outcome) error {
	cmd := t.command(ctx, nil, "/bin/sh", "-c", t.Command)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	talked := errNoStart
	err := t.during(cmd, func() {
		talked = (&acpClient{turn: t}).attend(ctx, in, out, o)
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

// attend holds the conversation over an agent's input and output, and closes them.
func (c *acpClient) attend(ctx context.Context, in io.WriteCloser, out io.ReadCloser, o *Outcome) error {
	sifted, rest := io.Pipe()
	conn := acp.NewClientSideConnection(c, in, sifted)
	conn.SetLogger(slog.New(slog.DiscardHandler))
	var reading sync.WaitGroup
	reading.Go(func() {
		readEvents(out, func(m acpMessage) { c.sift(ctx, m, rest) })
		_ = rest.Close()
	})
	err := c.converse(ctx, conn, o)
	_, _, _ = in.Close(), out.Close(), sifted.Close()
	reading.Wait()
	return err
}

// acpMessage is a line of JSON-RPC.
type acpMessage struct {
	ID     json.RawMessage `json:"id,omitempty"`
	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  json.RawMessage `json:"error,omitempty"`
}

// sift takes updates itself, so that a fast agent waits, and passes on requests and answers.
// The SDK would hang up once it was 1,024 updates behind, or at a line of 10 MiB.
func (c *acpClient) sift(ctx context.Context, m acpMessage, rest io.Writer) {
	switch {
	case m.Method == acp.ClientMethodSessionUpdate:
		if n := (acp.SessionNotification{}); json.Unmarshal(m.Params, &n) == nil {
			_ = c.SessionUpdate(ctx, n)
		}
		return
	case m.ID == nil || string(m.ID) == "null":
		return
	case m.Method == acp.ClientMethodSessionRequestPermission:
		var r acp.RequestPermissionRequest
		if json.Unmarshal(m.Params, &r) == nil {
			r.ToolCall = acp.ToolCallUpdate{ToolCallId: r.ToolCall.ToolCallId} // the rest may be a whole file
			m.Params, _ = json.Marshal(r)
		}
	}
	_ = json.NewEncoder(rest).Encode(m) // it fails only once the conversation is over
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
		if err != nil {
			return err
		}
		id = made.SessionId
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
	o.Text = c.message.String()
	if c.cost != nil {
		o.Session.Cost, o.Costed = dollars(*c.cost), true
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
		text := u.AgentMessageChunk.Content.Text.Text
		_, _ = io.WriteString(noting{c.turn}, text)
		if c.message.Len() < maxLine {
			c.message.WriteString(text)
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
