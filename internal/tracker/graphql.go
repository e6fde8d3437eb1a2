package tracker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// GraphQL is an endpoint. Its client has already turned an answer with errors into a [Fault].
type GraphQL struct {
	Client *http.Client
	URL    string
}

// Ask runs an operation, and returns its data and the time by the service's clock.
func Ask[Data, Variables any](ctx context.Context, g GraphQL, operation string, variables Variables) (Data, time.Time, error) {
	var answer struct{ Data *Data }
	body, err := json.Marshal(struct {
		Query     string    `json:"query"`
		Variables Variables `json:"variables"`
	}{operation, variables})
	if err != nil {
		return *new(Data), time.Time{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.URL, bytes.NewReader(body))
	if err != nil {
		return *new(Data), time.Time{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := g.Client.Do(request)
	if err != nil {
		return *new(Data), time.Time{}, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Data == nil {
		return *new(Data), time.Time{}, fmt.Errorf("the answer of %s is cut short, or is not GraphQL", g.URL)
	}
	return *answer.Data, Date(response), nil
}

// Date returns the time by the clock of the service that has answered.
func Date(r *http.Response) time.Time {
	if at, err := http.ParseTime(r.Header.Get("Date")); err == nil {
		return at
	}
	return time.Now()
}

// Page is part of a list in GraphQL.
type Page[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage, HasPreviousPage bool
		EndCursor                    string
	}
}

// Partial reports whether the list has more than the page.
func (p Page[T]) Partial() bool { return p.PageInfo.HasNextPage || p.PageInfo.HasPreviousPage }

// Depths says how many issues to ask for at once, and how long their lists may be: at first, and for those whose lists were cut off.
type Depths struct{ Many, Shallow, Few, Deep int }

// Reading is an issue, some of whose lists may have been cut off.
type Reading struct {
	Issue
	Partial bool
}

// FetchWhole reads issues with short lists, which is cheap, and then again those that need longer ones.
func FetchWhole(ids []string, d Depths, fetch func(ids []string, depth int) ([]Reading, error)) (issues []Issue, err error) {
	for _, round := range []struct{ size, depth int }{{d.Many, d.Shallow}, {d.Few, d.Deep}} {
		if len(ids) <= d.Few && round.depth == d.Shallow {
			continue
		}
		var again []string
		for some := range slices.Chunk(ids, round.size) {
			readings, err := fetch(some, round.depth)
			if err != nil {
				return nil, err
			}
			for _, r := range readings {
				if r.Partial && round.depth == d.Shallow {
					again = append(again, r.ID)
				} else {
					issues = append(issues, r.Issue)
				}
			}
		}
		ids = again
	}
	return issues, nil
}
