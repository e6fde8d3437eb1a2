package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"muster/internal/api/wire"
	"muster/test/trackers"
)

// service is a stand-in for a tracker.
type service struct {
	*trackers.Server
	name   string
	quotas map[string]float64
}

// spend returns what is asked of a service from now until its result is called, times a factor.
func (s service) spend(factor float64) func() string {
	s.Do(func() { s.Requests = 0; clear(s.Used) })
	return func() (text string) {
		s.Do(func() {
			text = fmt.Sprintf("%.0f requests", factor*float64(s.Requests))
			for _, name := range slices.Sorted(maps.Keys(s.quotas)) {
				text += fmt.Sprintf(", %.1f%% of `%s`", 100*factor*s.Used[name]/s.quotas[name], name)
			}
		})
		return text
	}
}

func manyIssues(ctx context.Context, f *fleet) error {
	const issues = 5000
	services, err := f.syncIssues(ctx, issues)
	count := issues * len(services)
	for _, s := range services {
		if err == nil {
			err = newIssues(s, "its ticket", func() error { count++; return f.filed(ctx, count) })
		}
	}
	return err
}

func fewIssues(ctx context.Context, f *fleet) error {
	const issues = 10
	if err := f.start(ctx, []string{"solo"}); err != nil {
		return err
	}
	services, err := f.syncIssues(ctx, issues)
	if err == nil {
		_, err = f.http[0].Pause(ctx, false)
	}
	for i := 0; i < issues*len(services) && err == nil; i++ {
		_, err = f.started()
	}
	for _, s := range services {
		if err == nil {
			err = newIssues(s, "a running agent", func() error { _, err := f.started(); return err })
		}
	}
	return err
}

// syncIssues connects a paused fleet to each tracker, and counts what that costs and what an idle hour does.
func (f *fleet) syncIssues(ctx context.Context, issues int) ([]service, error) {
	const idle = 4 * time.Minute
	if err := f.openShop(ctx); err != nil {
		return nil, err
	} else if _, err := f.http[0].Pause(ctx, true); err != nil {
		return nil, err
	}
	services := []service{{trackers.NewGitHub(nil, nil, "").Server, "github", trackers.GitHubQuotas}, {trackers.Linear(nil), "linear", trackers.LinearQuotas}}
	for n, s := range services {
		context.AfterFunc(ctx, s.Close)
		for i := range issues { // with the label that Muster would give them, so that it has nothing to write
			s.File(trackers.Issue{Title: fmt.Sprint("Issue ", i), Body: strings.Repeat("Some words. ", 80) + "\n- [ ] It works", Author: trackers.Bob, Labels: []string{"muster", "queued"}})
		}
		s.Age()
		spent, began := s.spend(1), time.Now()
		request := wire.ConnectRequest{Tracker: s.name, Project: "shop", API: s.URL, Token: s.Token, Repo: map[string]string{"github": trackers.Repo}[s.name]}
		if _, err := f.http[0].Connect(ctx, request); err != nil {
			return nil, err
		} else if err := f.filed(ctx, (n+1)*issues); err != nil {
			return nil, err
		}
		row(fmt.Sprintf("A first sync of %d issues from %s", issues, s.name), ms(time.Since(began))+", "+spent())
	}
	var spent []func() string
	for _, s := range services {
		spent = append(spent, s.spend(float64(time.Hour/idle)))
	}
	time.Sleep(idle)
	for n, s := range services {
		row(fmt.Sprintf("An idle hour on %s, with %d issues and a fleet of %d", s.name, issues, len(f.hosts)), spent[n]())
	}
	return services, nil
}

// filed waits until there are so many tickets.
func (f *fleet) filed(ctx context.Context, count int) error {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if _, err := f.http[0].Ticket(ctx, fmt.Sprint("T-", count)); err == nil {
			return nil
		}
	}
	return ctx.Err()
}

// newIssues files each issue as soon as the last has been taken, which is just after a poll and so the worst time.
func newIssues(s service, until string, wait func() error) error {
	times, err := repeat(4, func(int) error {
		s.File(trackers.Issue{Title: "New", Author: trackers.Bob, Labels: []string{"muster"}})
		return wait()
	})
	if err == nil {
		row(fmt.Sprintf("A new issue on %s, to %s", s.name, until), "worst "+ms(times.at(100)))
	}
	return err
}
