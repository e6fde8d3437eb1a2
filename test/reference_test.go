package test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// help is what a command prints for --help.
type help struct {
	command string // as it is typed
	text    string
}

// paragraphs that start with these list no commands.
var notCommands = regexp.MustCompile(`^(Usage|Aliases|Examples|Flags|Global Flags|Additional Commands):\n`)

// helps walks the binary's commands, in the order in which it lists them.
var helps = sync.OnceValues(func() ([]help, error) { return helpsUnder("muster") })

func helpsUnder(command string) ([]help, error) {
	out, err := exec.Command(binary, append(strings.Fields(command)[1:], "--help")...).Output() //nolint:noctx // several tests share the answer
	if err != nil {
		return nil, fmt.Errorf("%s --help: %w", command, err)
	}
	all := []help{{command, string(out)}}
	_, usage, _ := strings.Cut(string(out), "\n\nUsage:\n")
	for _, paragraph := range strings.Split(usage, "\n\n")[1:] {
		if notCommands.MatchString(paragraph) {
			continue
		}
		for _, row := range strings.Split(strings.TrimSpace(paragraph), "\n")[1:] {
			more, err := helpsUnder(command + " " + strings.Fields(row)[0])
			if err != nil {
				return nil, err
			}
			all = append(all, more...)
		}
	}
	return all, nil
}

func TestDocsListEveryCommand(t *testing.T) {
	all, err := helps()
	if err != nil {
		t.Fatal(err)
	}
	// What every command has is said once, and the flags of up are the settings.
	repeated := regexp.MustCompile(`(?m)^Global Flags:\n(.+\n)+|^Use "muster.*\n`)
	settings := regexp.MustCompile(`(?s) +--name VALUE.*?\n( +--config)`)
	var page strings.Builder
	page.WriteString("# Commands\n\nThis is each command's `--help`; `go test ./test -run Docs -update` writes it. Every command takes `--data-dir` and `--json`,\n" +
		"and reads [these variables](settings.md#variables-of-every-command). `muster up` also has a flag for each [setting](settings.md).\n")
	for _, h := range all {
		text := strings.Replace(repeated.ReplaceAllString(h.text, ""), "Examples:\n  "+h.command+"\n\n", "", 1)
		if h.command == "muster up" {
			text = settings.ReplaceAllString(text, "$1")
		}
		fmt.Fprintf(&page, "\n%s %s\n\n```text\n%s\n```\n", strings.Repeat("#", max(2, len(strings.Fields(h.command)))), h.command, strings.TrimSpace(text))
	}
	checkGenerated(t, "../docs/commands.md", func(string) string { return page.String() })
}

func TestDocsNameOnlyCommandsAndFlagsThatExist(t *testing.T) {
	all, err := helps()
	if err != nil {
		t.Fatal(err)
	}
	pages, _ := filepath.Glob("../docs/*.md")
	quoted, call, flag := regexp.MustCompile(`"[^"]*"|'[^']*'`), regexp.MustCompile(`(?:^|[ (])(muster [a-z][^|&)]*)`), regexp.MustCompile(` --[a-z-]+`)
	checked := 0
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range call.FindAllStringSubmatch(quoted.ReplaceAllString(strings.Join(commandsIn(string(text)), " & "), ""), -1) {
			typed, known := found[1]+" ", help{}
			for _, h := range all[1:] {
				if strings.HasPrefix(typed, h.command+" ") {
					known = h // a subcommand comes after its parent
				}
			}
			if checked++; known.command == "" && !strings.HasPrefix(typed, "muster completion ") {
				t.Errorf("%s: there is no command %s", page, typed)
			}
			for _, name := range flag.FindAllString(typed, -1) {
				if name != " --help" && !regexp.MustCompile(name+`[ =]`).MatchString(known.text) {
					t.Errorf("%s: %s has no flag%s", page, known.command, name)
				}
			}
		}
	}
	if checked < 100 {
		t.Errorf("only %d commands were found in the docs", checked)
	}
}

func TestDocsListEveryMetric(t *testing.T) {
	f := newFleet(t, 1)
	a := f.host("a")
	c := f.withTracker("linear", f.newShop()) // for the metrics of a connection
	c.shop.apply(a, "true", approves, nil)
	c.connect(a)
	var page string
	f.eventually("the connection's metrics", func() bool {
		_, page = a.request(http.MethodGet, "/metrics", "")
		return strings.Contains(page, "muster_tracker_quota_limit") && strings.Contains(page, "muster_tracker_failing")
	})
	var table strings.Builder
	for _, m := range regexp.MustCompile(`# HELP (muster_\w+) (.*)\n# TYPE \w+ (\w+)\n((?:muster_.*\n)+)`).FindAllStringSubmatch(page, -1) {
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", m[1], m[3], labelsOf(m[4]), m[2])
	}
	checkTable(t, "metrics.md", "| Metric | Type | Labels | Meaning |", table.String())
}

// labelsOf words the labels of a metric's samples, with the values of those that are a short, fixed list.
func labelsOf(samples string) string {
	values := map[string][]string{}
	for _, pair := range regexp.MustCompile(`(\w+)="([^"]*)"`).FindAllStringSubmatch(samples, -1) {
		values[pair[1]] = append(values[pair[1]], pair[2])
	}
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		label := "`" + name + "`"
		if list := slices.Compact(slices.Sorted(slices.Values(values[name]))); len(list) > 1 && name != "check" && name != "quota" {
			label += ": " + strings.Join(list, ", ")
		}
		labels = append(labels, label)
	}
	return strings.Join(labels, ", ")
}
