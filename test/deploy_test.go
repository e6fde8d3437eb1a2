package test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"muster/internal/daemon/child"
)

func deployed(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "deploy", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

type alertRule struct{ Alert, Expr string }

func alertRules(t *testing.T) []alertRule {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alertRule } }
	if err := yaml.Unmarshal([]byte(deployed(t, "alerts.yml")), &file); err != nil {
		t.Fatal(err)
	}
	return file.Groups[0].Rules
}

func TestEveryAlertRuleIsTestedAndHasItsAdvice(t *testing.T) {
	need(t, "promtool")
	f := newFleet(t, 0)
	f.run("", "promtool", "test", "rules", "../deploy/alerts_test.yml")
	page, err := os.ReadFile("../docs/operations.md")
	f.must(err)
	for _, rule := range alertRules(t) {
		if !strings.Contains(deployed(t, "alerts_test.yml"), "alertname: "+rule.Alert+"\n") || !strings.Contains(string(page), "`"+rule.Alert+"`") {
			t.Errorf("%s has no test, or no row in docs/operations.md", rule.Alert)
		}
	}
}

// queries returns those of the rules and of the dashboard.
func queries(t *testing.T) (all []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(deployed(t, "grafana.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, strings.ReplaceAll(target.Expr, "$job", "muster"))
		}
	}
	for _, rule := range alertRules(t) {
		all = append(all, rule.Expr)
	}
	return all
}

// prometheus starts a real one with the files of deploy/, and returns a function that counts the series of a query.
func (f *fleet) prometheus() func(query string) (int, error) {
	f.Helper()
	var targets []string
	for _, h := range f.hosts {
		targets = append(targets, strings.TrimPrefix(h.status().URL, "http://"))
	}
	settings := strings.NewReplacer("127.0.0.1:7480", strings.Join(targets, "\n          - "), "15s", "1s").Replace(deployed(f.T, "prometheus.yml"))
	f.must(os.WriteFile(filepath.Join(f.dir, "prometheus.yml"), []byte(settings), 0o600))
	f.must(os.WriteFile(filepath.Join(f.dir, "alerts.yml"), []byte(deployed(f.T, "alerts.yml")), 0o600))
	address, err := child.FreeAddress(f.ctx())
	f.must(err)
	cmd := exec.CommandContext(f.Context(), "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--web.listen-address="+address)
	cmd.Dir = f.dir
	f.must(cmd.Start())
	f.Cleanup(func() { _ = cmd.Wait() })
	return func(query string) (int, error) {
		request, _ := http.NewRequestWithContext(f.Context(), http.MethodGet, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query), nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		var answer struct {
			Error string
			Data  struct{ Result []json.RawMessage }
		}
		if err = json.NewDecoder(response.Body).Decode(&answer); answer.Error != "" {
			err = errors.New(answer.Error)
		}
		return len(answer.Data.Result), err
	}
}

func TestPrometheusScrapesAFleetAndEveryQueryNamesWhatExists(t *testing.T) {
	if !isolated(t, "prometheus", "promtool") {
		return
	}
	f := emptyFleet(t)
	f.grow(3)
	a := f.host("a")
	c := f.withTracker("linear", f.newShop()) // for the metrics of a connection
	c.shop.apply(a, "true", approves, nil)
	c.connect(a)
	_, page := a.request(http.MethodGet, "/metrics", "")
	f.run(page, "promtool", "check", "metrics")
	series := f.prometheus()
	finds := func(query string, want int) {
		t.Helper()
		f.eventually(query, func() bool { n, _ := series(query); return n >= want })
	}
	finds("up == 1", 3)
	finds("muster_tracker_quota_limit", 1)
	selector, choice := regexp.MustCompile(`\b(up\b|[a-z]+_[a-z_]+)(\{[^}]*\})?`), regexp.MustCompile(`(\w+)=~"([\w|]+)"`)
	for _, query := range queries(t) {
		if _, err := series(query); err != nil {
			t.Errorf("%s: %v", query, err)
		}
		for _, found := range selector.FindAllStringSubmatch(query, -1) {
			selectors := []string{found[0]}
			if label := choice.FindStringSubmatch(found[2]); label != nil { // each of its values must exist
				for value := range strings.SplitSeq(label[2], "|") {
					selectors = append(selectors, found[1]+"{"+label[1]+`="`+value+`"}`)
				}
			}
			for _, s := range selectors {
				if n, err := series(s); n == 0 {
					t.Errorf("%s has %s, which no host exports: %v", query, s, err)
				}
			}
		}
	}
	f.host("c").kill()
	finds(`ALERTS{alertname="MusterHostDown"}`, 1)
	finds(`ALERTS{alertname="MusterFleetUnwell", check="hosts"}`, 1)
}
