// Package top is muster top: the fleet's sentence, needs, board and hosts in a terminal. Like the
// page, it holds no rules. It draws the API's overview, and offers what the API offers.
package top

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

// stale is how long the daemon, which speaks every 2 s, may be silent.
const stale = 5 * time.Second

// model is the screen's state.
type model struct {
	Style
	ctx      context.Context
	api      *client.Client
	send     func(tea.Msg)
	unfollow context.CancelFunc

	fleet         wire.Overview
	heard         time.Time
	filter        string
	width, height int
	pane          int    // of panes; 0 shows them all
	chosen        string // the id of a row
	form          *form
	said          string
}

// The messages.
type (
	tick   struct{}
	result string
	filter string // one that the daemon has accepted
)

// Run shows the fleet until the person quits.
func Run(ctx context.Context, api *client.Client, first wire.Overview, style Style) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := &model{Style: style, ctx: ctx, api: api, fleet: first, heard: time.Now(), unfollow: func() {}}
	program := tea.NewProgram(m)
	m.send = program.Send
	_, err := program.Run()
	return err
}

// Print returns one screen, with no keys.
func Print(o wire.Overview, style Style) string {
	m := &model{Style: style, fleet: o, heard: time.Now(), width: 120, height: 100, chosen: "none"}
	return strings.Join(m.body(), "\n")
}

func (m *model) Init() tea.Cmd { return tea.Batch(m.follow(), everySecond()) }

func everySecond() tea.Cmd { return tea.Tick(time.Second, func(time.Time) tea.Msg { return tick{} }) }

// follow keeps a stream open for the present filter.
func (m *model) follow() tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	m.unfollow()
	m.unfollow = cancel
	watch := client.Watch{Selection: selection(m.filter), Cards: 200, Follow: true}
	return func() tea.Msg {
		for ctx.Err() == nil {
			err := m.api.Overview(ctx, watch, func(o wire.Overview) error {
				m.send(o)
				return ctx.Err()
			})
			if err != nil && ctx.Err() == nil && board.AsError(err).Code != board.Unreachable {
				m.send(result(err.Error()))
			}
			time.Sleep(time.Second)
		}
		return nil
	}
}

// selection reads words to search for, among which some may be like host:mini.
func selection(text string) (s client.Selection) {
	for word := range strings.FieldsSeq(text) {
		switch name, value, _ := strings.Cut(word, ":"); {
		case name == "host" && value != "":
			s.Host = value
		case name == "project" && value != "":
			s.Project = value
		case name == "priority" && value != "":
			s.Priorities = append(s.Priorities, value)
		case name == "status" && value != "":
			s.Statuses = append(s.Statuses, value)
		default:
			s.Search += word + " "
		}
	}
	return s
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case wire.Overview:
		m.fleet, m.heard = msg.Over(m.fleet), time.Now()
	case tick:
		return m, everySecond()
	case result:
		m.said = string(msg)
	case filter:
		m.filter = string(msg)
		return m, m.follow()
	case *form:
		m.form = msg
	case tea.PasteMsg:
		if m.form != nil {
			m.form.text += msg.Content
		}
	case tea.KeyPressMsg:
		if m.said = ""; msg.String() == "ctrl+c" {
			return m, tea.Quit
		} else if m.form != nil {
			return m, m.fill(msg)
		}
		return m, m.press(msg.String())
	}
	return m, nil
}

func (m *model) press(key string) tea.Cmd {
	rows := slices.DeleteFunc(m.rows(), func(r row) bool { return r.id == "" })
	at, summary := slices.IndexFunc(rows, func(r row) bool { return r.id == m.chosen }), m.fleet.Summary
	switch step := map[string]int{"j": 1, "down": 1, "k": -1, "up": -1, "pgdown": 10, "pgup": -10}[key]; {
	case key == "q":
		return tea.Quit
	case step != 0 && len(rows) > 0:
		m.chosen = rows[min(max(at+step, 0), len(rows)-1)].id
	case key == "tab":
		m.pane = (m.pane + 1) % len(panes)
	case key == "/":
		m.form = m.search()
	case key == "enter" && at >= 0:
		return rows[at].open()
	case key == "p" && summary.Operates:
		m.form = submit(&form{label: map[bool]string{true: "Resume", false: "Pause"}[summary.Paused] + " the fleet (Enter to do it)"}, func(string) (tea.Msg, error) {
			_, err := m.api.Pause(m.ctx, !summary.Paused)
			return nil, err
		})
	case key == "n" && !summary.ReadOnly:
		m.form = m.filing()
	}
	return nil
}

func (m *model) View() tea.View {
	lines := m.body()
	for len(lines) < m.height-len(m.footer()) {
		lines = append(lines, "")
	}
	view := tea.NewView(strings.Join(append(lines, m.footer()...), "\n"))
	view.AltScreen = true
	return view
}
