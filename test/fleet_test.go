package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
	"muster/test/mutant"
	"muster/test/remote"
)

// patience bounds every wait. No test passes or fails on how long something takes.
const patience = 90 * time.Second

// quick shortens the timings that tests would otherwise spend their time on.
var quick = []string{"--grace", "3s", "--retry-backoff", "20ms", "--slots", "2"}

var binary string

// builtVariable names the binary, for a test that runs itself again.
const builtVariable = "TEST_BINARY"

func TestMain(m *testing.M) {
	if dir := os.Getenv(remotesVariable); dir != "" {
		log.Fatal(http.ListenAndServe("192.0.2.250:80", remote.Backend(dir)))
	}
	_ = flag.Set("test.parallel", "5") // the tests mostly wait
	flag.Parse()
	dir, err := os.MkdirTemp("", "muster-bin-")
	if binary = os.Getenv(builtVariable); err == nil && binary == "" {
		binary = filepath.Join(dir, "muster")
		err = child.Build(context.Background(), binary)
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// fleet is one test's hosts.
type fleet struct {
	*testing.T
	dir   string
	flags []string
	env   []string // for each daemon
	hosts []*host
	lan   *lan // nil on loopback
}

type host struct {
	*child.Daemon
	f *fleet
}

// newFleet starts workers named a, b, c and so on, and waits for their voters to settle.
func newFleet(t *testing.T, workers int, flags ...string) *fleet {
	t.Helper()
	t.Parallel()
	f := emptyFleet(t, flags...)
	f.grow(workers)
	return f
}

func emptyFleet(t *testing.T, flags ...string) *fleet {
	t.Helper()
	f := &fleet{T: t, dir: t.TempDir(), flags: slices.Concat(quick, flags)}
	t.Cleanup(func() {
		for _, h := range f.hosts {
			h.Stop(syscall.SIGKILL)
			if t.Failed() {
				t.Logf("log of %s:\n%s", h.Name, h.Log())
			}
		}
		// A job ends when its directory goes, but until then it could write there.
		_ = os.Rename(f.dir, f.dir+".over")
		f.eventually("its jobs to stop writing", func() bool { return !errors.Is(os.RemoveAll(f.dir+".over"), syscall.ENOTEMPTY) })
	})
	return f
}

func (f *fleet) grow(workers int) {
	f.Helper()
	for i := range workers {
		f.join(string(rune('a' + i)))
	}
	if workers >= 3 {
		f.settle()
	}
}

// settle waits until every running host sees three voters, and hears all the others.
func (f *fleet) settle() {
	f.Helper()
	for _, h := range f.hosts {
		h.until("a settled fleet", func(s wire.Status) bool {
			return s.Ready && s.Ledger.Survives == 1 && !slices.ContainsFunc(s.Hosts, func(h wire.Host) bool { return h.State != "live" })
		})
	}
}

func (f *fleet) newHost(name string) *host {
	h := &host{child.New(binary, name, filepath.Join(f.dir, name)), f}
	h.Env, f.hosts = append(h.Env, f.env...), append(f.hosts, h)
	return h
}

// join starts a host, which joins through the first one that is running.
func (f *fleet) join(name string, flags ...string) *host {
	f.Helper()
	var sponsor *child.Daemon
	if i := slices.IndexFunc(f.hosts, (*host).running); i >= 0 {
		sponsor = f.hosts[i].Daemon
	}
	h := f.newHost(name)
	if f.lan != nil {
		flags = append(f.lan.attach(h), flags...)
	}
	f.must(h.Enrol(f.ctx(), sponsor, slices.Concat(f.flags, flags)...))
	return h
}

func (f *fleet) host(name string) *host {
	return f.hosts[slices.IndexFunc(f.hosts, func(h *host) bool { return h.Name == name })]
}

// besides returns the first running host that is none of the given ones.
func (f *fleet) besides(not ...*host) *host {
	return f.hosts[slices.IndexFunc(f.hosts, func(h *host) bool { return h.running() && !slices.Contains(not, h) })]
}

// mutant builds the product with some text of one file replaced.
func (f *fleet) mutant(file, has, gets string) (binary string) {
	f.Helper()
	binary = filepath.Join(f.dir, "mutant")
	f.run("", "env", "CGO_ENABLED=0", "go", "build", mutant.Overlay(f.T, file, has, gets), "-o", binary, "muster/cmd/muster")
	return binary
}

func (f *fleet) ctx() context.Context {
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	f.Cleanup(cancel)
	return ctx
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fleet) refused(err error, code board.Code) {
	f.Helper()
	if err == nil || board.AsError(err).Code != code {
		f.Fatalf("got the error %v, want %s", err, code)
	}
}

// need skips a test that this machine cannot run, except in CI.
func need(t *testing.T, programs ...string) {
	t.Helper()
	missing := ""
	for _, program := range programs {
		if _, err := exec.LookPath(program); program == "root" && os.Geteuid() != 0 || program != "root" && err != nil {
			missing = program
		}
	}
	if missing != "" {
		unable(t, "this test needs "+missing)
	}
}

var full = flag.Bool("full", false, "also run the tests that take minutes each")

func needFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("it takes minutes, so it needs -full")
	}
}

// isolated runs a test again in a network namespace that has only loopback, with a
// scratch home and none of this user's variables. It reports whether this is that run.
func isolated(t *testing.T, programs ...string) bool {
	t.Helper()
	if os.Getenv(builtVariable) != "" {
		return true
	}
	t.Parallel()
	need(t, append(programs, "root", "unshare", "ip")...)
	cmd := exec.CommandContext(t.Context(), "unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", os.Args[0], "-test.run", "^"+t.Name()+"$", "-shots", *shots)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "CI=" + os.Getenv("CI"), builtVariable + "=" + binary}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func unable(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func (h *host) running() bool {
	select {
	case <-h.Exited():
		return false
	default:
		return h.Exited() != nil
	}
}

func (h *host) kill() { h.Stop(syscall.SIGKILL) }

// freeze stops the daemon, and waits until every thread of it has stopped.
func (h *host) freeze() {
	h.f.Helper()
	h.Signal(syscall.SIGSTOP)
	threads := map[string]string{"linux": "-L", "darwin": "-M"}[runtime.GOOS]
	h.f.eventually(h.Name+" to freeze", func() bool {
		out, err := exec.CommandContext(h.f.Context(), "ps", threads, "-o", "state=", "-p", strconv.Itoa(h.Pid())).Output()
		return err == nil && !slices.ContainsFunc(strings.Fields(string(out)), func(state string) bool { return strings.ContainsAny(state[:1], "RSDU") })
	})
}

func (h *host) restart(flags ...string) {
	h.f.Helper()
	h.f.must(h.Start(flags...))
	h.until("it to be ready", func(s wire.Status) bool { return s.Ready })
}

// exit waits for the daemon to end by itself, and returns its status.
func (h *host) exit() int {
	h.f.Helper()
	h.f.eventually(h.Name+" to exit", func() bool { return !h.running() })
	return h.Stop(0)
}

func (h *host) until(what string, shows func(wire.Status) bool) (last wire.Status) {
	h.f.Helper()
	if err := h.Await(h.f.ctx(), func(s wire.Status) bool { last = s; return shows(s) }); err != nil {
		h.f.Fatalf("%s: %v\nlast status: %+v", what, err, last)
	}
	return last
}

func (h *host) status() wire.Status {
	h.f.Helper()
	return h.until("a status", func(wire.Status) bool { return true })
}

func (h *host) sees(other *host, state string) {
	h.f.Helper()
	h.until(other.Name+" to be "+state, func(s wire.Status) bool {
		return slices.ContainsFunc(s.Hosts, func(w wire.Host) bool { return w.Name == other.Name && w.State == state })
	})
}

func (h *host) seesVoters(names ...string) {
	h.f.Helper()
	h.until(fmt.Sprint("the voters ", names), func(s wire.Status) bool { return slices.Equal(s.Ledger.Voters, names) })
}

func (h *host) notices(code string) {
	h.f.Helper()
	h.until("the notice "+code, func(s wire.Status) bool { return strings.Contains(fmt.Sprint(s.Notices), "{"+code+" ") })
}

func (h *host) logged(text string) {
	h.f.Helper()
	h.f.eventually(fmt.Sprintf("%s to log %q", h.Name, text), func() bool { return strings.Contains(h.Log(), text) })
}

func (h *host) add(d board.Draft) string {
	h.f.Helper()
	d.Title = "a ticket"
	t, _, err := h.API.Add(h.f.ctx(), d)
	h.f.must(err)
	return t.Key
}

func (h *host) ticket(key string) wire.Ticket {
	h.f.Helper()
	t, err := h.API.Ticket(h.f.ctx(), key)
	h.f.must(err)
	return t
}

func (h *host) awaitTicket(key string, status board.Status) (t wire.Ticket) {
	h.f.Helper()
	h.f.eventually(fmt.Sprintf("%s to be %s", key, status), func() bool {
		t, _ = h.API.Ticket(h.f.Context(), key)
		return t.Status == status
	})
	return t
}

func (h *host) awaitAll() {
	h.f.Helper()
	w, err := h.API.Wait(h.f.ctx(), wire.WaitRequest{All: true})
	if err != nil || w.Result != wire.WaitDone {
		h.f.Fatalf("waiting for every ticket: %+v, %v", w, err)
	}
}

// events returns the events with a name, or all of them.
func (h *host) events(name board.EventName) (events []wire.Event) {
	h.f.Helper()
	h.f.must(h.API.Events(h.f.ctx(), client.EventFilter{}, func(e wire.Event) error {
		if name == "" || e.Name == string(name) {
			events = append(events, e)
		}
		return nil
	}))
	return events
}

// request calls the host over TCP. Headers come in pairs.
func (h *host) request(method, url, body string, headers ...string) (status int, answer string) {
	h.f.Helper()
	if strings.HasPrefix(url, "/") {
		url = h.status().URL + url
	}
	r, err := http.NewRequestWithContext(h.f.ctx(), method, url, strings.NewReader(body))
	h.f.must(err)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	r.Host, r.Close = r.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(r)
	h.f.must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	h.f.must(err)
	return response.StatusCode, string(data)
}

func (h *host) metric(series string) float64 {
	h.f.Helper()
	_, page := h.request(http.MethodGet, "/metrics", "")
	value, err := sample(page, series)
	if err != nil {
		h.f.Fatalf("%s has no metric %s", h.Name, series)
	}
	return value
}

func sample(page, series string) (float64, error) {
	_, rest, _ := strings.Cut(page, "\n"+series+" ")
	line, _, _ := strings.Cut(rest, "\n")
	return strconv.ParseFloat(line, 64)
}
