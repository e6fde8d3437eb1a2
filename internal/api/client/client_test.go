package client

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// busy is a daemon whose store is held up for a minute. If it is stopped, so is all the rest.
type busy struct{ stopped bool }

func (b busy) RoundTrip(r *http.Request) (*http.Response, error) {
	if b.stopped || !strings.HasSuffix(r.URL.Path, "/openapi.json") {
		select {
		case <-r.Context().Done():
			return nil, context.Cause(r.Context())
		case <-time.After(time.Minute):
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

func TestOnlyAnImportOutwaitsABusyStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gaveUp := func(err error) bool { return err != nil && strings.Contains(err.Error(), "is not answering") }
		for _, stopped := range []bool{false, true} {
			c := &Client{base: "http://muster", http: &http.Client{Transport: busy{stopped}}}
			if _, err := c.Import(t.Context(), strings.NewReader("")); gaveUp(err) != stopped || !stopped && err != nil {
				t.Errorf("when stopped is %v, an import gives %v", stopped, err)
			}
			if _, err := c.Tickets(t.Context(), Filter{}); !gaveUp(err) {
				t.Errorf("when stopped is %v, a list gives %v", stopped, err)
			}
		}
	})
}
