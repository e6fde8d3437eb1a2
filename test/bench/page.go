package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/chromedp/chromedp"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/daemon/child"
	"muster/test/browser"
)

// painted resolves, with the clock's time in ms, once a selector has matched an element with a text and the next frame has been drawn.
const painted = `new Promise(done => {
	const look = () => [...document.querySelectorAll(args[0])].some(el => el.textContent.includes(args[1]))
		? setTimeout(() => done(performance.timeOrigin + performance.now())) : requestAnimationFrame(look);
	requestAnimationFrame(look);
})`

// shown returns how long after a time an element with a text is drawn.
func shown(tab *browser.Tab, began time.Time, selector, text string) (time.Duration, error) {
	at, err := browser.Eval[float64](tab, painted, selector, text)
	return time.UnixMicro(int64(at * 1000)).Sub(began), err
}

// page times the overview with 10,000 open tickets and 100 real hosts. They share two cores with the browser, so they gossip slowly.
func page(ctx context.Context, f *fleet) error {
	if err := f.crowd(ctx, 100, "--probe-interval", "10s", "--probe-timeout", "5s", "--grace", "10m"); err != nil {
		return err
	} else if err := f.fill(ctx, 200, 200, 10_000); err != nil {
		return err
	}
	time.Sleep(30 * time.Second)
	tab, err := browser.Open(ctx)
	if err != nil {
		return err
	}
	defer tab.Close()
	loads, err := collect(11, func(int) (time.Duration, error) {
		link, err := f.hosts[0].API.SignIn(ctx)
		if err = cmp.Or(err, tab.Run(chromedp.Navigate("about:blank"))); err != nil {
			return 0, err
		}
		began := time.Now()
		if err := tab.Run(chromedp.Navigate(link.URL)); err != nil {
			return 0, err
		}
		return shown(tab, began, ".names span:nth-child(100)", "")
	})
	if err != nil {
		return err
	}
	row("The page, from its link until every part is drawn", fmt.Sprintf("p50 %s, worst %s", ms(loads.at(50)), ms(loads.at(100))))
	changes, err := collect(41, func(i int) (time.Duration, error) {
		time.Sleep(700 * time.Millisecond)
		title, began := fmt.Sprintf("Change %d.", i), time.Now()
		t, _, err := f.http[0].Add(ctx, board.Draft{Title: title, Priority: "urgent"})
		if err != nil {
			return 0, err
		}
		took, err := shown(tab, began, ".card", title)
		_, failure := f.http[0].Cancel(ctx, t.Key)
		return took, cmp.Or(err, failure)
	})
	row("A change, from its request until it is drawn", fmt.Sprintf("p50 %s, p90 %s", ms(changes.at(50)), ms(changes.at(90))))
	return err
}

// crowd adds workers until the fleet has so many hosts, and waits for the first to see them all.
func (f *fleet) crowd(ctx context.Context, hosts int, flags ...string) error {
	if err := f.start(ctx, []string{"x", "y", "z"}, flags...); err != nil {
		return err
	}
	for len(f.hosts) < hosts {
		name := fmt.Sprint("host-", len(f.hosts))
		h := child.New(f.binary, name, filepath.Join(f.dir, name))
		f.hosts = append(f.hosts, h)
		if err := h.Enrol(ctx, f.hosts[0], append(flags, "--slots", "2")...); err != nil {
			return err
		}
	}
	return f.hosts[0].Await(ctx, func(s wire.Status) bool { return len(s.Rosters["dispatch"]) == hosts })
}
