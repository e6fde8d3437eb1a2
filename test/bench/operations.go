package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"syscall"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
)

// operation is one thing that a user can ask for, in each way that it can be asked. Its MCP tool is that of its route.
// A $name in any of them is one of the desk's words.
type operation struct {
	command, route, body string
	view, selector       string // a route of the page, and what it has once it is drawn
	note                 string
	before               step // ahead of each call, and not timed
	once                 bool // it cannot be repeated, or not cheaply
}

type step func(*desk, context.Context) error

const report = `{"conclusion": "Done."}`

// operations come in order: those that only read, those that file and change tickets, and then those that take something away.
var operations = []operation{
	{command: "version"},
	{command: "help"},
	{command: "skill"},
	{command: "service print"},
	{command: "completion bash"},
	{command: "completion zsh"},
	{command: "completion fish"},
	{command: "completion powershell"},
	{command: "__complete show T-", note: "a Tab"},
	{command: "mcp", note: "a session that only opens"},
	{route: "GET /healthz"},
	{route: "GET /metrics"},
	{route: "GET /api/v1/openapi.json"},
	{command: "status", route: "GET status"},
	{command: "hosts", route: "GET hosts"},
	{command: "hosts ls"},
	{command: "health", route: "GET health"},
	{command: "keys", route: "GET keys"},
	{command: "spend", route: "GET spend"},
	{command: "top", route: "GET overview"},
	{route: "GET overview?search=nowhere"},
	{command: "inbox", route: "GET inbox"},
	{command: "plan", route: "GET plan"},
	{command: "ls", route: "GET tickets?limit=200"},
	{command: "ls nowhere", route: "GET tickets?search=nowhere"},
	{command: "ls --all nowhere", route: "GET tickets?all=true&search=nowhere"},
	{command: "ls --all cart/total.go", route: "GET tickets?all=true&search=cart/total.go"},
	{command: "ls --all run", route: "GET tickets?all=true&search=run&limit=200", note: "a word that names a field"},
	{command: "ls --all --priority urgent", route: "GET tickets?all=true&priority=urgent"},
	{command: "ls --all --assignee ada", route: "GET tickets?all=true&assignee=ada"},
	{command: "ls --status done", route: "GET tickets?status=done&limit=200"},
	{command: "ls --ready", route: "GET tickets?ready=true&limit=200"},
	{command: "export", route: "GET export", note: "every open ticket"},
	{command: "events", route: "GET events", note: "all of them"},
	{command: "events --name ticket.failed", route: "GET events?name=ticket.failed"},
	{command: "events --since 1s", route: "GET events?since=1s"},
	{command: "events --ticket $ran", route: "GET events?ticket=$ran"},
	{command: "show $ran", route: "GET tickets/$ran"},
	{command: "why $ran", route: "GET tickets/$ran/why"},
	{command: "logs $ran", route: "GET tickets/$ran/logs"},
	{command: "report $ran", route: "GET tickets/$ran/template"},
	{command: "owner $ran", route: "GET owner?key=$ran"},
	{command: "wait $ran", route: "POST wait", body: `{"keys": ["$ran"]}`},
	{command: "wait --all --timeout 1ms", route: "POST wait", body: `{"all": true, "timeout": "1ms"}`},
	{route: "GET tickets/$landed/diff"},
	{command: "project ls", route: "GET projects"},
	{command: "project show shop"},
	{command: "secret ls", route: "GET secrets"},
	{command: "connect ls", route: "GET connections"},
	{view: "#/", selector: ".hosts"},
	{view: "#/board", selector: "input[type=search]"},
	{view: "#/fleet", selector: ".hosts"},
	{view: "#/spend", selector: ".figures"},
	{view: "#/health", selector: ".check"},
	{view: "#/$ran", selector: ".ticket"},
	{command: "doctor", route: "POST doctor"},
	{command: "backup $dir/backup.zip", route: "GET backup"},
	{command: "restore $dir/backup.zip --drill --data-dir $dir/drill", once: true},

	{command: "add more", route: "POST tickets", body: `{"title": "more"}`},
	{command: "import $dir/one.jsonl", route: "POST imports", body: `{"title": "more"}`},
	{command: "edit $key --priority high", route: "PATCH tickets/$key", body: `{"priority": "high"}`, before: filed(board.Todo)},
	{command: "comment $key seen", route: "POST tickets/$key/comment", body: `{"text": "seen"}`, before: filed(board.Todo)},
	{command: "claim $key", route: "POST tickets/$key/claim", before: filed(board.Todo)},
	{command: "move $key todo", route: "POST tickets/$key/move", body: `{"status": "todo"}`, before: filed(board.Backlog)},
	{command: "cancel $key", route: "POST tickets/$key/cancel", before: filed(board.Todo)},
	{command: "retry $key", route: "POST tickets/$key/retry", before: filed(board.Blocked)},
	{command: "answer $key yes", route: "POST tickets/$key/answer", body: `{"text": "yes"}`, before: filed(board.Blocked)},
	{command: "heartbeat $key", route: "POST tickets/$key/heartbeat", before: (*desk).claimed},
	{command: "deliver $key --report $dir/report.json", route: "POST tickets/$key/deliver", body: `{"report": ` + report + `}`, before: (*desk).claimed},
	{command: "approve $key", route: "POST tickets/$key/approve", before: (*desk).reviewing},
	{command: "reject $key --reason Untested.", route: "POST tickets/$key/reject", body: `{"reason": "Untested."}`, before: (*desk).reviewing},
	{command: "pause", route: "POST pause", before: asked("POST resume", "")},
	{command: "resume", route: "POST resume", before: asked("POST pause", "")},
	{command: "drain solo", route: "POST hosts/solo/drain", before: asked("POST hosts/solo/undrain", "")},
	{command: "undrain solo", route: "POST hosts/solo/undrain", before: asked("POST hosts/solo/drain", "")},
	{command: "spend --day 200", route: "PATCH spend", body: `{"day": 200}`, before: asked("PATCH spend", `{"day": 100}`)},
	{command: "project apply other $dir/source/muster.yaml", route: "PUT projects/other", body: "$project"},
	{command: "project rm other", route: "DELETE projects/other", before: asked("PUT projects/other", "$project")},
	{command: "init --name other"},
	{command: "secret set KEY --variable HOME", route: "PUT secrets/KEY", body: `{"variable": "HOME"}`, before: asked("PUT secrets/KEY", `{"variable": "PATH"}`)},
	{command: "secret rm KEY", route: "DELETE secrets/KEY", before: asked("PUT secrets/KEY", `{"variable": "PATH"}`)},
	{command: "open --print", route: "POST signin"},
	{command: "invite", route: "POST invitations", body: "{}"},
	{command: "token", route: "POST tokens", body: "{}"},
	{command: "keys rotate", route: "POST keys/rotate"},
	{command: "connect github --project shop --api $github --repo $repo", note: "a stand-in"},
	{command: "connect linear --project shop --api $linear", route: "POST connections", body: "$connection", note: "a stand-in"},
	{command: "connect rm linear-shop", route: "DELETE connections/linear-shop", before: asked("POST connections", "$connection")},

	{command: "archive sweep --older-than 0 --dry-run", route: "POST archive/sweep", body: `{"older_than": "0", "dry_run": true}`},
	{command: "archive sweep --older-than 0", note: "every finished ticket", once: true},
	{command: "archive list", route: "GET archive"},
	{command: "archive list nowhere", route: "GET archive?search=nowhere"},
	{command: "archive show $ran"},
	{view: "#/archive", selector: ".finished"},
	{command: "archive prune --older-than 0 --dry-run", route: "POST archive/prune", body: `{"older_than": "0", "dry_run": true}`},
	{command: "archive prune --older-than 0", note: "all of it", once: true},
	{command: "hosts remove $host", route: "DELETE hosts/$host", before: (*desk).joined, once: true},
	{command: "token --revoke-all", route: "DELETE tokens", before: (*desk).authorize},
	{command: "recover", before: func(d *desk, _ context.Context) error { d.host.Stop(syscall.SIGTERM); return nil }, once: true},
}

// untimed gives the reason for each command and route that no operation has.
var untimed = map[string]string{
	"muster up":                    "runs until it is stopped",
	"muster demo":                  "runs a fleet of its own",
	"muster service restart":       "needs systemd or launchd",
	"muster service install":       "needs systemd or launchd",
	"muster service uninstall":     "needs systemd or launchd",
	"muster service status":        "needs systemd or launchd",
	"muster ledger move":           "needs a second ledger, and restarts every daemon",
	"PUT /api/v1/ledger":           "needs a second ledger, and restarts every daemon",
	"DELETE /api/v1/parked/{name}": "needs an account at its provider's limit",
	"muster archive":               onlyHelp,
	"muster completion":            onlyHelp,
	"muster connect":               onlyHelp,
	"muster ledger":                onlyHelp,
	"muster project":               onlyHelp,
	"muster secret":                onlyHelp,
	"muster service":               onlyHelp,
}

const onlyHelp = "only prints its help"

func asked(route, body string) step {
	return func(d *desk, ctx context.Context) error { return d.request(ctx, route, body) }
}

// filed makes $key a new ticket.
func filed(status board.Status) step {
	return func(d *desk, ctx context.Context) error {
		draft := board.Draft{Title: "A ticket", Mode: "auto", Status: string(status)}
		if status == board.Blocked {
			draft.Reason = "It needs a decision."
		}
		t, _, err := d.host.API.Add(ctx, draft)
		d.words["key"] = t.Key
		return err
	}
}

func (d *desk) claimed(ctx context.Context) error {
	return cmp.Or(filed(board.Todo)(d, ctx), d.request(ctx, "POST tickets/$key/claim", ""))
}

// reviewing makes $key the review of a ticket that an agent has delivered.
func (d *desk) reviewing(ctx context.Context) error {
	token, err := d.host.API.Token(ctx, wire.TokenRequest{Agent: "bot"})
	if err = cmp.Or(err, filed(board.Todo)(d, ctx)); err != nil {
		return err
	}
	agent := d.host.API.As(token.Token)
	t, err := agent.Change(ctx, client.Claim, d.words["key"], wire.Conditions{})
	if err == nil {
		t, err = agent.Change(ctx, client.Deliver, t.Key, wire.DeliverRequest{Report: board.Report{Conclusion: "Done."}})
	}
	for err == nil && t.ReviewKey == "" {
		t, err = agent.Ticket(ctx, t.Key)
	}
	d.words["key"] = t.ReviewKey
	return err
}

// joined makes $host a worker that has joined and stopped.
func (d *desk) joined(ctx context.Context) error {
	name := fmt.Sprint("guest-", len(d.hosts))
	h := child.New(d.binary, name, filepath.Join(d.dir, name))
	d.hosts, d.words["host"] = append(d.hosts, h), name
	defer h.Stop(syscall.SIGTERM)
	return h.Enrol(ctx, d.host)
}
