package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/runner/repo"
)

// standIns are the programs that the README's reader has. This go finds the package, but builds nothing.
var standIns = map[string]string{
	"go": `verb=$1 package=$2; shift 2
[ "$(cd "$package" && pwd)" = "$PWD/cmd/muster" ] || exit 1
case $verb in
run) exec "$` + builtVariable + `" "$@" ;;
install) ln -s "$` + builtVariable + `" "$HOME/bin/muster" ;;
*) exit 1 ;;
esac`,
	"xdg-open": `cp "$1" "$HOME/opened"`,
	"make":     `[ "$1" = test ] && cat rules`,
	"claude": `cat >/dev/null
if [ "$MUSTER_PHASE" != review ]; then echo 'quantity >= 0' >>rules; fi
cat <<'END' | tr -d '\n'
{"type": "result", "result": "{\"conclusion\": \"VERDICT: APPROVE\",
 \"evidence\": [{\"kind\": \"command\", \"cmd\": \"make test\", \"exit_code\": 0}],
 \"acceptance\": [{\"item\": 1, \"status\": \"met\", \"evidence\": [1]}, {\"item\": 2, \"status\": \"met\", \"evidence\": [1]}]}"}
END
echo`,
}

// commandsIn returns each line of a page's sh blocks, with no comment, and each muster command in its prose.
func commandsIn(page string) (commands []string) {
	for _, found := range regexp.MustCompile("(?s)```sh\n(.*?)```|`(muster [^`]*)`").FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(strings.ReplaceAll(found[1]+found[2], "\\\n", "")) {
			command, _, _ := strings.Cut(line, " # ")
			if command = strings.TrimSpace(command); command != "" {
				commands = append(commands, command)
			}
		}
	}
	return commands
}

// reader types the README's commands, as they are written and in their order.
type reader struct {
	*fleet
	left []string
	home string
	cwd  string // of the first machine's shell
}

func (r *reader) next() string {
	r.Helper()
	if len(r.left) == 0 {
		r.Fatal("the README has fewer commands than this test expects")
	}
	command := r.left[0]
	r.left = r.left[1:]
	return command
}

// types runs the next command, and checks its status and that it prints some texts. It returns its standard output.
func (r *reader) types(status int, texts ...string) string {
	r.Helper()
	command := r.next()
	var out, notes strings.Builder
	cmd := exec.CommandContext(r.ctx(), "sh", "-c", `trap 'pwd >~/cwd' EXIT; `+command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.cwd, &out, &notes
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		r.Fatalf("%s: %v, want the status %d\n%s%s", command, err, status, &out, &notes)
	}
	r.contains(command, out.String()+notes.String(), texts...)
	r.cwd = strings.TrimSpace(r.read(r.home, "cwd"))
	return strings.TrimSpace(out.String())
}

func (r *reader) read(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return string(text)
}

// starts runs a command that stays in the foreground, and waits until it has made a host ready.
func (r *reader) starts(h *host, command string) {
	r.Helper()
	h.Command = []string{"sh", "-c", "exec " + command} // which ignores the arguments that follow
	h.restart()
}

// The README's ports and addresses are free, since the test has a network of its own.
func TestTheCommandsOfTheREADMEDoWhatItSays(t *testing.T) {
	if !isolated(t, "git") {
		return
	}
	f := emptyFleet(t)
	clone, err := filepath.Abs("..")
	f.must(err)
	r := &reader{fleet: f, home: f.dir, cwd: clone}
	guide, _, _ := strings.Cut(r.read(clone, "README.md"), "\n## Manual\n") // whose table names commands, and gives none
	r.left = commandsIn(guide)
	r.furnish()

	// The demo mostly waits, so it plays while the reader goes on.
	var story strings.Builder
	demo := exec.CommandContext(f.ctx(), "sh", "-c", "exec "+r.next())
	demo.Dir, demo.Stdout, demo.Stderr = clone, &story, &story
	demo.Cancel = func() error { return demo.Process.Signal(syscall.SIGTERM) } // so that it stops its daemons
	f.must(demo.Start())
	t.Cleanup(func() { _ = demo.Wait() })
	if suite := r.next(); suite != "go test -timeout 14m ./..." {
		t.Errorf("%q is not the command that runs these tests", suite)
	}

	first := r.landsAChange()
	r.looksAround(first)
	r.addsAMachine(first)
	r.types(0, "T-1 is done")
	r.types(0, "Tickets:", "Hosts:")
	if len(r.left) > 0 {
		t.Errorf("nothing checks %q", r.left)
	}
	if err := demo.Wait(); err != nil {
		t.Errorf("the demo: %v", err)
	}
	f.contains("the demo", story.String(), "kill -9", "never overlapped", "the reviewed change is on main")
}

// furnish gives the reader a home, with programs and a checkout in it, and the addresses of two machines.
func (r *reader) furnish() {
	r.Helper()
	bin := filepath.Join(r.home, "bin")
	r.must(os.Mkdir(bin, 0o700))
	for name, script := range standIns {
		r.must(os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	for _, pair := range append([]string{"HOME=" + r.home, "PATH=" + bin + ":/usr/bin:/bin:/usr/sbin:/sbin"}, repo.Env...) {
		name, value, _ := strings.Cut(pair, "=")
		r.Setenv(name, value)
	}
	shop := r.newShop()
	shop.push(`echo test: >Makefile`)
	shop.sh(`git clone -q "$REMOTE" ~/src/shop; for n in 10 11; do ip address add 192.0.2.$n dev lo; done`)
}

func (r *reader) landsAChange() *host {
	first := r.newHost(".local/state/muster")
	r.must(os.MkdirAll(filepath.Dir(first.Dir), 0o700)) // for its log
	r.types(0)
	r.starts(first, r.next())
	r.types(0, "gate: make test", "worker: claude", "The project shop pushes approved work to main")
	key := r.types(0)
	r.types(0, "1 ticket done")
	if t := first.ticket(key); t.Landed == "" || len(first.events(board.TicketApproved)) != 1 || r.read(r.home, "src/shop/rules") != "quantity >= 0\n" {
		r.Fatalf("the change was not reviewed, landed and pulled: %+v", t)
	}
	return first
}

func (r *reader) looksAround(first *host) {
	link := r.types(0, "http://127.0.0.1:7480/")
	r.eventually("a browser to get the link", func() bool { return strings.Contains(r.read(r.home, "opened"), link) })
	r.types(0, "BOARD", "T-1")
	r.types(0, "Nothing needs you")
	build := first.ends(r.types(0), board.Done)
	r.contains("the output of the plain command", first.output(build.Key), "quantity >= 0")
	r.types(2, "set GITHUB_TOKEN")
	r.types(2, "set LINEAR_API_KEY")
}

func (r *reader) addsAMachine(first *host) {
	first.Stop(syscall.SIGTERM)
	r.starts(first, r.next())
	token := r.types(0, "through 192.0.2.10")
	second := r.newHost("second") // whose variables stand for a machine of its own
	second.Env = append(second.Env, "MUSTER_DATA_DIR="+second.Dir, "MUSTER_NAME=second", "MUSTER_HTTP=127.0.0.1:0")
	r.starts(second, strings.ReplaceAll(r.next(), "TOKEN", token))
	first.until("two live hosts", func(s wire.Status) bool {
		return len(s.Hosts) == 2 && !slices.ContainsFunc(s.Hosts, func(h wire.Host) bool { return h.State != "live" })
	})
	r.types(0, "192.0.2.10:7400", "192.0.2.11:7400")
}
