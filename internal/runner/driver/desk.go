package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"muster/internal/board"
)

// desk is the driver's line to its daemon.
type desk struct {
	http  *http.Client
	token string
}

func newDesk(socket, token string) desk {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return desk{&http.Client{Transport: &http.Transport{DialContext: dial}}, token}
}

// call waits out a ledger that is away, since nothing has been changed then.
func (d desk) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	for {
		request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+d.token)
		response, err := d.http.Do(request)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		answer, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		var failure struct{ Error *board.Error }
		switch {
		case err != nil || response.StatusCode == http.StatusOK:
			return answer, err
		case json.Unmarshal(answer, &failure) != nil || failure.Error == nil:
			return nil, errors.New("the daemon answered " + response.Status)
		case failure.Error.Code != board.LedgerUnavailable:
			return nil, failure.Error
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func (d desk) update(ctx context.Context, r Request) (reply Reply, err error) {
	body, err := json.Marshal(r)
	if err == nil {
		body, err = d.call(ctx, http.MethodPost, UpdatePath, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}
