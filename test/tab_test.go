package test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"muster/test/browser"
)

var shots = flag.String("shots", "", "a directory for screenshots of every view")

// tab is a person at a browser.
type tab struct {
	*browser.Tab
	f *fleet
}

func (f *fleet) newTab() tab {
	f.Helper()
	b, err := browser.Open(context.WithoutCancel(f.Context()))
	f.Cleanup(func() {
		if f.Failed() {
			text, _ := browser.Eval[string](b, "document.body.innerText")
			f.Logf("the page says:\n%s", text)
		}
		if b.Close(); len(b.Errors()) > 0 {
			f.Errorf("the page had errors: %q", b.Errors())
		}
	})
	f.must(err)
	return tab{b, f}
}

// page signs a new browser in to a host, as muster open would.
func (h *host) page() tab {
	h.f.Helper()
	t := h.f.newTab()
	t.run(chromedp.Navigate(strings.TrimSpace(h.says("open --print", 0))))
	t.shows(".sentence", "up,")
	return t
}

func (t tab) run(actions ...browser.Action) {
	t.f.Helper()
	t.f.must(t.Run(actions...))
}

// finder is the last element that a selector matches and that has a text.
const finder = `[...document.querySelectorAll(args[0])].findLast(el => el.textContent.includes(args[1]) && el.checkVisibility())`

func (t tab) has(selector, text string) bool {
	found, _ := browser.Eval[bool](t.Tab, "Boolean("+finder+")", selector, text) // it fails while a page loads
	return found
}

func (t tab) shows(selector string, texts ...string) {
	t.f.Helper()
	for _, text := range texts {
		t.f.eventually(fmt.Sprintf("%s to show %q", selector, text), func() bool { return t.has(selector, text) })
	}
}

func (t tab) lacks(selector, text string) {
	t.f.Helper()
	t.f.eventually(fmt.Sprintf("%s not to show %q", selector, text), func() bool { return !t.has(selector, text) })
}

// press gives a control the focus and presses Enter, as someone with no mouse would.
func (t tab) press(selector, text string) {
	t.f.Helper()
	t.f.eventually(fmt.Sprintf("%s %q to take the focus", selector, text), func() bool {
		focused, _ := browser.Eval[bool](t.Tab, "{ const el = "+finder+"; el?.focus(); return el === document.activeElement }", selector, text)
		return focused
	})
	t.types("\r")
}

func (t tab) types(keys string) {
	t.f.Helper()
	t.run(chromedp.KeyEvent(keys))
}

func (t tab) visit(route string) {
	t.f.Helper()
	_, err := browser.Eval[string](t.Tab, "location.hash = args[0]", "#/"+route)
	t.f.must(err)
}

// fits checks that the page needs no scrolling sideways, wide and on a phone, and takes its picture if that was asked for.
func (t tab) fits(name string) {
	t.f.Helper()
	for _, look := range []struct {
		width int64
		theme string
	}{{390, "dark"}, {1360, "dark"}, {390, "light"}, {1360, "light"}} {
		t.f.must(t.Emulate(look.width, 800, look.theme))
		size, err := browser.Eval[[2]int64](t.Tab, "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
		if t.f.must(err); size[0] > look.width {
			t.f.Errorf("%s is %d wide on a screen of %d", name, size[0], look.width)
		}
		if *shots != "" {
			t.f.must(t.Emulate(look.width, size[1], look.theme))
			picture, err := t.Picture()
			t.f.must(err)
			t.f.must(os.WriteFile(filepath.Join(*shots, fmt.Sprintf("%s-%d-%s.png", name, look.width, look.theme)), picture, 0o600))
		}
	}
}
