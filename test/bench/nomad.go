package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Nomad's settings are its defaults, but for the update check and the cloud fingerprinters. A client's CPU makes its slots.
const (
	nomadAgent = `
name = "%[1]s"
data_dir = "%[2]s/data"
bind_addr = "127.0.0.1"
disable_update_check = true
ports { http = %[3]d0, rpc = %[3]d1, serf = %[3]d2 }
advertise { http = "127.0.0.1", rpc = "127.0.0.1", serf = "127.0.0.1" }
consul { auto_advertise = false, server_auto_join = false, client_auto_join = false }
`
	nomadServer = `server { enabled = true, bootstrap_expect = 1 }`
	nomadClient = `
plugin "raw_exec" { config { enabled = true } }
client {
  enabled = true
  servers = ["127.0.0.1:4601"]
  network_interface = "lo"
  cpu_total_compute = 2400
  options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean" }
}`
	nomadJob = `{"Job": {"ID": "sh", "Type": "batch", "ParameterizedJob": {"MetaRequired": ["command"]}, "TaskGroups": [{"Name": "sh", "Tasks": [{
	"Name": "sh", "Driver": "raw_exec", "Resources": {"CPU": 100, "MemoryMB": 16}, "Env": {"MUSTER_HOST": "${node.unique.name}"},
	"Config": {"command": "/bin/sh", "args": ["-c", "${NOMAD_META_command}"]}}]}]}}`
)

// nomad is one server, which keeps its log on disk, and some clients.
type nomad struct {
	dir    string
	agents map[string]server
}

func (f *fleet) measureNomad(ctx context.Context, into *figures) error {
	f.kill()
	n := &nomad{filepath.Join(f.dir, "nomad"), map[string]server{}}
	defer n.stop()
	if err := errors.Join(n.start(ctx, "server", nomadServer), n.join(ctx, 1)); err != nil {
		return err
	} else if _, err := askNomad[struct{}](ctx, "jobs", nomadJob); err != nil {
		return err
	}
	time.Sleep(rest + window)
	used, err := usageOf(ctx, n.agents["client1"].Process.Pid)
	if err != nil {
		return err
	}
	into.memory = used[0].daemon
	row("Nomad: an idle client, before any job", fmt.Sprintf("%.0f MiB (%.0f private)", into.memory, used[0].private))
	if err := errors.Join(f.measure(ctx, 40, 10*slots, contender{n, "Nomad", into}), n.audit(ctx)); err != nil {
		return err
	}
	into.failover, err = collect(5, func(int) (time.Duration, error) { return n.interrupt(ctx, f) })
	if err == nil {
		row("Nomad: kill -9 of a client to restart elsewhere", into.failover.spread())
	}
	return err
}

func (n *nomad) start(ctx context.Context, name, role string) (err error) {
	dir := filepath.Join(n.dir, name)
	settings := fmt.Sprintf(nomadAgent, name, dir, 460+len(n.agents)) + role
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "agent.hcl"), []byte(settings), 0o600)); err != nil {
		return err
	}
	agent, err := serve(ctx, dir, nil, "nomad", "agent", "-config", "agent.hcl")
	if err == nil {
		n.agents[name] = agent
	}
	return err
}

// join adds a client, and waits until so many are ready.
func (n *nomad) join(ctx context.Context, want int) error {
	name := "client" + strconv.Itoa(len(n.agents))
	if err := n.start(ctx, name, nomadClient); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	type node struct{ Status string }
	err := poll(ctx, 100*time.Millisecond, func() (bool, error) {
		nodes, err := askNomad[[]node](ctx, "nodes", "")
		return len(slices.DeleteFunc(nodes, func(n node) bool { return n.Status != "ready" })) == want, err
	})
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(n.dir, name, "log"))
		return fmt.Errorf("%w\n%s", err, log)
	}
	return nil
}

func (n *nomad) stop() {
	for _, agent := range n.agents {
		agent.stop(syscall.SIGKILL)
	}
}

func (n *nomad) add(ctx context.Context, _ int, command string) error {
	_, err := askNomad[struct{}](ctx, "job/sh/dispatch", fmt.Sprintf(`{"Meta": {"command": %q}}`, command))
	return err
}

func (n *nomad) drain(ctx context.Context) error {
	type summary struct {
		Children struct{ Pending, Running int }
	}
	return poll(ctx, 50*time.Millisecond, func() (bool, error) {
		s, err := askNomad[summary](ctx, "job/sh/summary", "")
		return s.Children.Pending+s.Children.Running == 0, err
	})
}

// audit fails if any job did, which would have made a batch look quick.
func (n *nomad) audit(ctx context.Context) error {
	type allocation struct{ ClientStatus string }
	all, err := askNomad[[]allocation](ctx, "allocations?task_states=false", "")
	if slices.ContainsFunc(all, func(a allocation) bool { return a.ClientStatus == "failed" }) {
		return errors.New("one of Nomad's jobs failed")
	}
	return err
}

// interrupt kills the client under a job, once there is another. The first run outlives its client, and the second ends at once.
func (n *nomad) interrupt(ctx context.Context, f *fleet) (time.Duration, error) {
	first := filepath.Join(n.dir, "first"+strconv.Itoa(len(n.agents)))
	if err := errors.Join(n.join(ctx, 2), n.add(ctx, 0, f.announce()+"; ! mkdir "+first+" || sleep 45")); err != nil {
		return 0, err
	}
	victim, err := f.lines.ReadString('\n')
	if err != nil {
		return 0, err
	}
	time.Sleep(2 * time.Second)
	began := time.Now()
	n.agents[strings.TrimSpace(victim)].stop(syscall.SIGKILL)
	_, err = f.lines.ReadString('\n')
	return time.Since(began), err
}

// askNomad gets a path of the server's API, or posts a body to it.
func askNomad[T any](ctx context.Context, path, body string) (answer T, err error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1:4600/v1/"+path, strings.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := nomadCallers.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return answer, errors.Join(err, fmt.Errorf("%s: %s", path, data))
	}
	err = json.Unmarshal(data, &answer)
	return answer, err
}

var nomadCallers = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: slots}}
