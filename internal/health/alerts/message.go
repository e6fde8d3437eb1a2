package alerts

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
)

const (
	sendLimit = 10 * time.Second
	maxLines  = 10 // of a message's text
)

// Message is what a webhook or a command gets. Slack reads its text, and ignores the rest.
type Message struct {
	Text   string `json:"text"`
	Markup bool   `json:"mrkdwn"` // never, since the text holds what users wrote
	Unfurl bool   `json:"unfurl_links"`
	Fleet  string `json:"fleet"`
	Alerts []Item `json:"alerts"`
}

// Item is one alert in a message.
type Item struct {
	Code    string    `json:"code"`
	Tier    string    `json:"tier"`
	Ticket  board.Key `json:"ticket,omitempty"`
	Title   string    `json:"title"`
	Since   time.Time `json:"since"`
	Message string    `json:"message"`
	Hint    string    `json:"hint"`
}

func compose(alerts []ledger.Alert, fleet string) Message {
	m, lines := Message{Fleet: fleet}, []string{}
	for _, a := range alerts {
		m.Alerts = append(m.Alerts, Item{a.Code, a.Tier.String(), a.Ticket, a.Title, a.Since, a.Message, a.Hint})
		if len(lines) < maxLines {
			line := fmt.Sprintf("[%s] %s %.100q: %.500s (try: %s)", a.Tier, strings.TrimSuffix(a.Ticket.String(), "T-0"), a.Title, a.Message, a.Hint)
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	if more := len(alerts) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("And %d more: muster inbox", more))
	}
	m.Text = strings.Join(lines, "\n")
	return m
}

// slackText keeps a title from becoming a link or a mention.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// HasOutlet reports whether a host has somewhere to send alerts.
func HasOutlet(s *config.Settings) bool { return s.AlertWebhook != "" || s.AlertCommand != "" }

// Test sends a message with no alert in it.
func Test(ctx context.Context, s *config.Settings, fleet, host string) error {
	return send(ctx, s, Message{Text: "[test] " + host + " can send alerts; nothing needs you", Fleet: fleet, Alerts: []Item{}})
}

func send(ctx context.Context, s *config.Settings, m Message) error {
	ctx, cancel := context.WithTimeoutCause(ctx, sendLimit, fmt.Errorf("it gave no answer in %v", sendLimit))
	defer cancel()
	if s.AlertWebhook != "" {
		m.Text = slackText.Replace(m.Text)
	}
	body, err := json.Marshal(m)
	switch {
	case err != nil:
		return err
	case s.AlertWebhook != "":
		return post(ctx, s.AlertWebhook, body)
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", s.AlertCommand)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "MUSTER_ALERT_TEXT="+m.Text), bytes.NewReader(append(body, '\n')), os.Stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("alert_command: %w", cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

func post(ctx context.Context, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("alert_webhook is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would turn the post into a get, whose success would lose the alert.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("alert_webhook: %w", errors.Unwrap(err)) // without the URL, which is a secret
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("alert_webhook answered %s", response.Status)
	}
	return nil
}
