package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"muster/config"
	"muster/internal/board"
	"muster/internal/ledger"
	"muster/ownership"
)

const joinPath = peerPrefix + "join"

// application is a host's request to join.
type application struct {
	Secret []byte            `json:"secret"`
	Name   string            `json:"name"`
	Class  ownership.Class   `json:"class,omitempty"` // as invited, if empty
	Key    ed25519.PublicKey `json:"key"`
	Addr   string            `json:"addr"`

	Version string              `json:"version"`
	Speaks  ownership.Protocols `json:"speaks"`
}

// admission is the answer: one or the other.
type admission struct {
	Credentials Credentials  `json:"credentials"`
	Error       *board.Error `json:"error,omitempty"`
}

// Join asks the fleet that made an invitation to admit this host, and stores what it gives.
func (id *Identity) Join(ctx context.Context, v Invitation, name string, class ownership.Class, address string) error {
	if from, to := route(ctx, v.Addresses[0]); config.Loopback(address) && from != to && !to.IsLoopback() {
		_, port, _ := net.SplitHostPort(address)
		return board.Errorf(board.ValidationFailed, "the fleet is on another machine, and could not reach this host at %s", address).
			Try(fmt.Sprintf("muster up --join TOKEN --listen %s", net.JoinHostPort(from.String(), port)))
	}
	// The key is stored first, so that the same host can ask again if the answer is lost.
	inDoubt := id.Joining()
	id.Name = name
	if err := id.save(); err != nil {
		return err
	}
	credentials, err := v.present(ctx, application{Secret: v.Secret, Name: name, Class: class, Key: id.public(), Addr: address, Version: config.Version(), Speaks: ledger.Speaks}, &inDoubt)
	if err != nil {
		if !inDoubt {
			_ = os.Remove(filepath.Join(id.dir, IdentityFile))
		}
		return err
	}
	id.Credentials = credentials
	if err := id.check(); err != nil {
		return err
	}
	return id.save()
}

// present tries each worker in turn. It sets inDoubt if one may have admitted the host without its hearing so.
func (v Invitation) present(ctx context.Context, a application, inDoubt *bool) (Credentials, error) {
	request, err := json.Marshal(a)
	if err != nil {
		return Credentials{}, err
	}
	client := pinnedCaller(v.CAHash)
	client.Timeout = 30 * time.Second
	var failures []string
	for _, worker := range v.Addresses {
		var sent atomic.Bool
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
		answer, err := sendApplication(traced, client, worker, request)
		switch {
		case err != nil:
			*inDoubt = *inDoubt || sent.Load()
			failures = append(failures, fmt.Sprintf("%s: %v", worker, cmp.Or(errors.Unwrap(err), err)))
		case answer.Error != nil:
			*inDoubt = *inDoubt || answer.Error.Code == board.OutcomeUnknown
			return Credentials{}, answer.Error
		default:
			return answer.Credentials, nil
		}
	}
	return Credentials{}, board.Errorf(board.Unreachable, "no worker named in the invitation answered (%s)", strings.Join(failures, "; ")).
		Try("check that it is up, that its --listen address can be reached from here, and that its four ports are open")
}

func sendApplication(ctx context.Context, client *http.Client, worker string, body []byte) (answer admission, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+PeerPort.At(worker)+joinPath, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	response, err := client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}
