package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
	"muster/test/browser"
	"muster/test/trackers"
)

// desk is the operator at a fleet of one host, with a shell, an HTTP client, an MCP session and a browser.
type desk struct {
	*fleet
	host       *child.Daemon
	url, token string
	env        []string
	session    *mcp.ClientSession
	tab        *browser.Tab
	words      map[string]string
}

// sit starts a fleet in a directory of its own, and fills its board. What it opens is closed when ctx ends.
func (f *fleet) sit(ctx context.Context, dir string, fill step) (d *desk, err error) {
	f.dir = dir
	if err := os.Mkdir(dir, 0o711); err != nil {
		return nil, err
	} else if err := f.start(ctx, []string{"solo"}); err != nil {
		return nil, err
	}
	d = &desk{fleet: f, host: f.hosts[0], words: map[string]string{"dir": dir, "repo": trackers.Repo, "key": "KEY", "host": "NAME"}}
	for _, next := range []step{(*desk).authorize, (*desk).openShop, (*desk).furnish, fill, (*desk).open} {
		if err := next(d, ctx); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *desk) authorize(ctx context.Context) error {
	status, failure := d.host.API.Status(ctx)
	token, err := d.host.API.Token(ctx, wire.TokenRequest{})
	d.url, d.token = status.URL, token.Token
	return cmp.Or(failure, err)
}

// furnish makes the tickets, files and trackers that operations name.
func (d *desk) furnish(ctx context.Context) error {
	for word, draft := range map[string]board.Draft{"ran": {Title: "Greet", Run: "echo hello"}, "landed": {Title: "Change", Project: "shop"}} {
		t, _, err := d.host.API.Add(ctx, draft)
		if d.words[word] = t.Key; err != nil {
			return err
		}
	}
	github, linear := trackers.NewGitHub(nil, nil, ""), trackers.Linear(nil)
	context.AfterFunc(ctx, func() { github.Close(); linear.Close() })
	d.env = slices.Concat(d.host.Env, []string{"MUSTER_DATA_DIR=" + d.host.Dir, "GITHUB_TOKEN=" + github.Token, "LINEAR_API_KEY=" + linear.Token})
	d.words["github"], d.words["linear"] = github.URL, linear.URL
	d.words["connection"] = fmt.Sprintf(`{"tracker": "linear", "project": "shop", "api": %q, "token": %q}`, linear.URL, linear.Token)
	d.words["project"] = fmt.Sprintf(`{"repo": %q, "land": "none", "worker": "coder", "reviewer": "coder", "agents": {"coder": {"kind": "command", "command": "true"}}}`, filepath.Join(d.dir, "shop.git"))
	for name, text := range map[string]string{"report.json": report, "one.jsonl": `{"title": "more"}`, "source/muster.yaml": d.words["project"]} {
		if err := os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return d.drain(ctx)
}

// open starts the MCP session, and signs the browser in.
func (d *desk) open(ctx context.Context) (err error) {
	if d.session, err = d.connect(ctx); err != nil {
		return err
	} else if d.tab, err = browser.Open(ctx); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = d.session.Close(); d.tab.Close() })
	link, err := d.host.API.SignIn(ctx)
	if err = cmp.Or(err, d.tab.Run(chromedp.Navigate(link.URL))); err == nil {
		_, err = shown(d.tab, time.Now(), "nav a", "")
	}
	return err
}

func (d *desk) expand(text string) string {
	return os.Expand(text, func(word string) string { return d.words[word] })
}

func (d *desk) muster(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, args...)
	cmd.Dir, cmd.Env = filepath.Join(d.dir, "source"), d.env
	return cmd
}

func (d *desk) connect(ctx context.Context) (*mcp.ClientSession, error) {
	cmd := d.muster(ctx, "mcp")
	cmd.Env = append(cmd.Environ(), "MUSTER_TOKEN="+d.token)
	return mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
}

// run runs a command. A plain "no" is an answer too.
func (d *desk) run(ctx context.Context, command string) error {
	if command == "mcp" {
		session, err := d.connect(ctx)
		if err != nil {
			return err
		}
		return session.Close()
	}
	cmd := d.muster(ctx, strings.Fields(d.expand(command))...)
	if out, err := cmd.CombinedOutput(); err != nil && cmd.ProcessState.ExitCode() != 3 {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// prepare makes the request of a route, whose path is under the API's prefix unless it starts with a slash.
func (d *desk) prepare(ctx context.Context, route, body string) (*http.Request, error) {
	method, path, _ := strings.Cut(d.expand(route), " ")
	if !strings.HasPrefix(path, "/") {
		path = wire.Prefix + "/" + path
	}
	return http.NewRequestWithContext(ctx, method, d.url+path, strings.NewReader(d.expand(body)))
}

func (d *desk) request(ctx context.Context, route, body string) error {
	r, err := d.prepare(ctx, route, body)
	if err != nil {
		return err
	}
	r.Header.Set("Authorization", "Bearer "+d.token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal, _ := io.ReadAll(response.Body)
		return errors.New(string(bytes.TrimSpace(refusal)))
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// call gives a tool what a route has in its path, its query and its body.
func (d *desk) call(ctx context.Context, tool, route, body string) error {
	arguments := map[string]any{}
	path, text, _ := strings.Cut(d.expand(route), "?")
	query, err := url.ParseQuery(text)
	if err = cmp.Or(err, json.Unmarshal([]byte(cmp.Or(d.expand(body), "{}")), &arguments)); err != nil {
		return err
	}
	for name := range query {
		arguments[name] = query.Get(name)
	}
	if segments := strings.Split(path, "/"); len(segments) > 1 {
		arguments["key"] = segments[1]
	}
	result, err := d.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err == nil && result.IsError {
		err = fmt.Errorf("it was refused: %v", result.StructuredContent)
	}
	return err
}

// load times a view of the page, from a blank tab. It leaves the tab blank, so that the page follows nothing meanwhile.
func (d *desk) load(view, selector string) (time.Duration, error) {
	blank := d.tab.Run(chromedp.Navigate("about:blank"))
	began := time.Now()
	if err := cmp.Or(blank, d.tab.Run(chromedp.Navigate(d.url+"/"+d.expand(view)))); err != nil {
		return 0, err
	}
	took, err := shown(d.tab, began, selector, "")
	return took, cmp.Or(err, d.tab.Run(chromedp.Navigate("about:blank")))
}
