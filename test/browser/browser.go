// Package browser drives a headless Chromium, for the tests and the benchmarks of the page.
package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Tab is a browser with one page.
type Tab struct {
	ctx context.Context
	// Close ends the browser.
	Close func()

	mu     sync.Mutex
	errors []string
}

// Open starts a browser with a profile of its own, which can reach nothing but loopback.
func Open(ctx context.Context) (*Tab, error) {
	ctx, free := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.WindowSize(1280, 900),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))...)
	ctx, cancel := chromedp.NewContext(ctx)
	t := &Tab{ctx: ctx, Close: func() { cancel(); free() }}
	messages := chromedp.Console(ctx)
	go func() {
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleException || m.Type == chromedp.ConsoleError && !strings.HasPrefix(m.Text, "Failed to load resource")) {
				t.mu.Lock()
				t.errors = append(t.errors, m.Text)
				t.mu.Unlock()
			}
		}
	}()
	return t, t.Run()
}

// Action is a step that has no result.
type Action = chromedp.Action[chromedp.Void]

// Run does some actions in turn.
func (t *Tab) Run(actions ...Action) error { return chromedp.Do(t.ctx, actions...) }

// Emulate sets the size of the screen, and whether its user prefers light or dark.
func (t *Tab) Emulate(width, height int64, theme string) error {
	_, err := chromedp.Call(t.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
	return errors.Join(err, t.Run(chromedp.EmulateViewport(width, height)))
}

// Picture returns the screen as a PNG.
func (t *Tab) Picture() ([]byte, error) { return chromedp.Run(t.ctx, chromedp.CaptureScreenshot()) }

// Errors lists the page's uncaught exceptions, and what its security policy has refused.
func (t *Tab) Errors() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.errors
}

// Eval returns the value of a script, or of its promise. The script's arguments are in an array named args.
func Eval[T any](t *Tab, script string, args ...string) (T, error) {
	given, _ := json.Marshal(args) // they are text
	return chromedp.Run(t.ctx, chromedp.Evaluate[T](fmt.Sprintf("(async args => %s)(%s)", script, given), chromedp.EvalAwaitPromise))
}

// Forgive forgets the errors so far.
func (t *Tab) Forgive() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.errors = nil
}
