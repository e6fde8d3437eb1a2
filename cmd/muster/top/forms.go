package top

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

// form asks for a line of text, or for one of some choices.
type form struct {
	about   string
	label   string
	choices []string
	text    string
	then    func(string) tea.Cmd
}

func (m *model) fill(key tea.KeyPressMsg) tea.Cmd {
	f := m.form
	n, _ := strconv.Atoi(key.Text)
	switch name := key.String(); {
	case name == "esc":
		m.form = nil
	case f.choices != nil && n > 0 && n <= len(f.choices):
		m.form = nil
		return f.then(f.choices[n-1])
	case f.choices != nil:
	case name == "enter":
		m.form = nil
		return f.then(strings.TrimSpace(f.text))
	case name == "backspace":
		runes := []rune(f.text)
		f.text = string(runes[:max(0, len(runes)-1)])
	case name == "ctrl+u":
		f.text = ""
	default:
		f.text += key.Text
	}
	return nil
}

func show(f *form) tea.Cmd { return func() tea.Msg { return f } }

// submit has a form make a call with its text, away from the screen's own goroutine. A refusal brings the form back.
func submit(f *form, call func(text string) (tea.Msg, error)) *form {
	f.then = func(text string) tea.Cmd {
		return func() tea.Msg {
			msg, err := call(text)
			if err != nil {
				again := *f // with its text, so that nothing that was typed is lost
				again.about = err.Error()
				return &again
			}
			return msg
		}
	}
	return f
}

func (m *model) search() *form {
	f := &form{label: "Search (words, host:NAME, project:NAME, priority:high, status:todo)", text: m.filter}
	return submit(f, func(text string) (tea.Msg, error) {
		return filter(text), m.api.Overview(m.ctx, client.Watch{Selection: selection(text)}, func(wire.Overview) error { return nil })
	})
}

func (m *model) filing() *form {
	const person, command = "a person", "a command"
	s := m.fleet.Summary
	workers := slices.Concat(s.Projects[:min(len(s.Projects), 7)], []string{person})
	if s.Operates {
		workers = append(workers, command)
	}
	file := func(d board.Draft) (tea.Msg, error) {
		t, _, err := m.api.Add(m.ctx, d)
		return result("Filed " + t.Key), err
	}
	return &form{label: "A new ticket, worked by", choices: workers, then: func(worker string) tea.Cmd {
		if worker == command {
			return show(&form{label: "Title", then: func(title string) tea.Cmd {
				return show(submit(&form{label: "Command"}, func(run string) (tea.Msg, error) { return file(board.Draft{Title: title, Run: run}) }))
			}})
		}
		return show(submit(&form{label: "Title"}, func(title string) (tea.Msg, error) {
			return file(board.Draft{Title: title, Project: strings.TrimPrefix(worker, person)})
		}))
	}}
}

// accept asks for what an offer lacks. Even one that lacks nothing waits for Enter, so no single key changes a ticket.
func (m *model) accept(key string, version int, o board.Offer, about string) tea.Cmd {
	label := o.Label + " " + key
	if o.Text == "" || !o.Required {
		label += " (Enter to do it)"
	}
	with := func(code string) tea.Cmd {
		return show(submit(&form{about: about, label: label}, func(text string) (tea.Msg, error) {
			t, err := m.api.Accept(m.ctx, key, version, o, text, strings.Split(code, " ")[0])
			return result(fmt.Sprintf("%s is %s", t.Key, t.Status)), err
		}))
	}
	if o.Codes != nil {
		return show(&form{label: "About", choices: o.Codes, then: with})
	}
	return with("")
}

// moves offers all that can be done to a ticket.
func (m *model) moves(key string) tea.Cmd {
	return func() tea.Msg {
		t, err := m.api.Ticket(m.ctx, key)
		if err != nil {
			return result(err.Error())
		}
		about, offers, labels := t.Title, map[string]board.Offer{}, []string{}
		if t.Waiting != nil {
			about += ": " + *t.Waiting
		}
		for _, o := range t.Offers[:min(len(t.Offers), 9)] {
			offers[o.Label], labels = o, append(labels, o.Label)
		}
		return &form{about: about, label: key, choices: labels, then: func(label string) tea.Cmd { return m.accept(key, t.Version, offers[label], about) }}
	}
}

func (m *model) drain(p wire.Post) tea.Cmd {
	if !m.fleet.Summary.Operates || p.Class != "worker" {
		return nil
	}
	f := &form{label: p.Name, choices: []string{map[bool]string{true: "Undrain", false: "Drain"}[p.Draining]}}
	return show(submit(f, func(string) (tea.Msg, error) {
		_, err := m.api.Drain(m.ctx, p.Name, !p.Draining)
		return nil, err
	}))
}
