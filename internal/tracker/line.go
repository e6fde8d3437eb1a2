package tracker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"muster/internal/ledger"
)

const (
	requestLimit = 30 * time.Second
	maxAnswer    = 64 << 20
	// reserve is the part of each quota that reading leaves for writing.
	reserve = 0.1
	// recheck is how long a token, or a quota that was low, is believed.
	recheck = time.Minute
)

// Quota is one of a service's limits, as it last stood.
type Quota struct {
	Name             string
	Limit, Remaining int
	Reset            time.Time
}

// Trouble is a kind of failure.
type Trouble int

// The troubles.
const (
	Passing   Trouble = iota // the same request may work later
	Permanent                // it never will
	Throttled
	Denied // the token is not accepted, or may not do that
)

// Fault is a failure that a service has answered with.
type Fault struct {
	Trouble Trouble
	Status  int
	Message string
	Until   time.Time // of a throttle, if the service says
}

func (f *Fault) Error() string {
	if f.Status == http.StatusOK { // as GraphQL's are
		return fmt.Sprintf("%.300s", f.Message)
	}
	return fmt.Sprintf("%.300s (HTTP %d)", f.Message, f.Status)
}

// Refusal returns the fault in an error that trying again cannot mend, or a zero one.
func Refusal(err error) Fault {
	if f, ok := errors.AsType[*Fault](err); ok && f.Trouble == Permanent {
		return *f
	}
	return Fault{}
}

// RetryAfter returns the end of the pause that an answer asks for, or zero.
func RetryAfter(r *http.Response) time.Time {
	if seconds, _ := strconv.Atoi(r.Header.Get("Retry-After")); seconds > 0 {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	return time.Time{}
}

// line carries one connection's requests. It adds the token, and keeps within what the service allows.
type line struct {
	adapter Adapter
	host    string
	resolve func(context.Context) (string, error)

	mu       sync.Mutex
	token    string
	resolved time.Time
	quotas   map[string]Quota
	read     time.Time     // when they were
	resumes  time.Time     // after the last throttle
	pause    time.Duration // the last, for a service that names none
	requests int
	writes   []time.Time // in the last hour
}

func (l *line) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host != l.host {
		return nil, errors.New("the service points to another host, which is not given the token")
	} else if until := l.throttled(); !until.IsZero() {
		return nil, &Fault{Trouble: Throttled, Status: http.StatusTooManyRequests, Message: "the service has asked for a pause until " + until.UTC().Format("15:04:05 MST"), Until: until}
	}
	token, err := l.currentToken(r.Context(), false)
	if err != nil {
		return nil, err
	}
	response, err := l.send(r, token)
	if f, _ := errors.AsType[*Fault](err); f != nil && f.Trouble == Denied {
		if fresh, _ := l.currentToken(r.Context(), true); fresh != "" && fresh != token {
			return l.send(r, fresh)
		}
	}
	return response, err
}

func (l *line) currentToken(ctx context.Context, afresh bool) (token string, err error) {
	l.mu.Lock()
	token, age := l.token, time.Since(l.resolved)
	l.mu.Unlock()
	if token != "" && age < recheck && !afresh {
		return token, nil
	} else if token, err = l.resolve(ctx); err != nil {
		return "", err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.token, l.resolved = token, time.Now()
	return token, nil
}

func (l *line) send(r *http.Request, token string) (response *http.Response, err error) {
	if r = r.Clone(r.Context()); r.GetBody != nil {
		r.Body, _ = r.GetBody() // every body here is in memory
	}
	r.Header.Set("Authorization", l.adapter.Authorization(token))
	var body []byte
	if response, err = http.DefaultTransport.RoundTrip(r); err == nil {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
		_ = response.Body.Close()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests++
	if err != nil {
		return nil, err
	}
	quotas, fault := l.adapter.Read(response, body)
	for _, q := range quotas {
		l.quotas[q.Name], l.read = q, time.Now()
	}
	if fault == nil {
		l.pause, response.Body = 0, io.NopCloser(bytes.NewReader(body))
		return response, nil
	}
	fault.Status = response.StatusCode
	if fault.Trouble == Throttled {
		l.pause = min(max(time.Minute, 2*l.pause), 15*time.Minute)
		fault.Until = until(fault.Until, l.pause)
		l.resumes = fault.Until
	}
	return nil, fault
}

// until bounds the time that a service has named, whose clock may be wrong.
func until(named time.Time, otherwise time.Duration) time.Time {
	if named.IsZero() {
		return time.Now().Add(otherwise)
	}
	return time.Now().Add(min(max(time.Second, time.Until(named)), time.Hour))
}

// throttled returns when the service will take requests again, or zero if it does now.
func (l *line) throttled() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.resumes.Before(time.Now()) {
		return time.Time{}
	}
	return l.resumes
}

// above reports whether more than a part of every quota is left.
func (l *line) above(part float64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, q := range l.quotas {
		if float64(q.Remaining) <= part*float64(q.Limit) && time.Now().Before(q.Reset) && time.Since(l.read) < recheck {
			return false
		}
	}
	return true
}

// mayWrite reports whether less than a part of the hour's writes has been used.
func (l *line) mayWrite(part float64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes = slices.DeleteFunc(l.writes, func(at time.Time) bool { return time.Since(at) > time.Hour })
	return float64(len(l.writes)) < part*float64(l.adapter.WritesPerHour)
}

// space waits until the next write may be made, and counts it.
func (l *line) space(ctx context.Context) error {
	if !l.mayWrite(1) {
		return &Fault{Trouble: Throttled, Status: http.StatusTooManyRequests, Message: "the hour's writes are used up"}
	}
	l.mu.Lock()
	at := time.Now()
	if n := len(l.writes); n > 0 && l.writes[n-1].Add(l.adapter.Gap).After(at) {
		at = l.writes[n-1].Add(l.adapter.Gap)
	}
	l.writes = append(l.writes, at)
	l.mu.Unlock()
	ledger.Sleep(ctx, time.Until(at))
	return ctx.Err()
}

// usage returns the requests made so far, and the quotas.
func (l *line) usage() (int, []Quota) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requests, slices.Collect(maps.Values(l.quotas))
}
