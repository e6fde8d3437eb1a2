package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"muster/config"
	"muster/internal/board"
)

func init() {
	huma.NewError = malformed
	huma.DefaultArrayNullable = false
}

var statuses = map[board.Code]int{
	board.ValidationFailed:  http.StatusBadRequest,
	board.Unauthenticated:   http.StatusUnauthorized,
	board.Forbidden:         http.StatusForbidden,
	board.NoSuchThing:       http.StatusNotFound,
	board.TooLarge:          http.StatusRequestEntityTooLarge,
	board.LedgerUnavailable: http.StatusServiceUnavailable,
	board.OutcomeUnknown:    http.StatusGatewayTimeout,
	board.Unreachable:       http.StatusBadGateway,
	board.HostFault:         http.StatusInternalServerError,
	board.Internal:          http.StatusInternalServerError,
}

// refusal is a wire.Failure that huma can return as an error.
type refusal struct {
	Cause *board.Error `json:"error"`
}

func (r refusal) Error() string { return r.Cause.Message }

// GetStatus gives every other code, each a refusal by the board's rules, as 409.
func (r refusal) GetStatus() int { return cmp.Or(statuses[r.Cause.Code], http.StatusConflict) }

func fail(w http.ResponseWriter, err error) {
	r := refusal{board.AsError(err)}
	if r.Cause.Code == board.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	answer(w, r.GetStatus(), r)
}

// malformed words a request that huma refused before any handler saw it.
func malformed(status int, message string, causes ...error) huma.StatusError {
	if status == http.StatusRequestEntityTooLarge {
		return refusal{board.Errorf(board.TooLarge, "%s", message).Try("send less in one request")}
	}
	var problems []board.Problem
	for _, cause := range causes {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			field := strings.TrimPrefix(strings.TrimPrefix(detail.Location, "body."), "query.")
			problems = append(problems, board.Problem{Field: fmt.Sprintf("%.70s", field), Message: strings.Replace(detail.Message, "unexpected property", "is not a field of this request", 1)})
		}
	}
	if len(problems) == 0 {
		problems = []board.Problem{{Message: message}}
	}
	return refusal{board.Invalid(problems).Try("GET " + openAPIPath)}
}

// duration reads a request's duration, which is fallback if it is left out.
func duration(field, text string, fallback time.Duration) (time.Duration, error) {
	if text == "" {
		return fallback, nil
	}
	d, err := config.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, invalid(field, fmt.Sprintf("%.40q is not a duration above zero", text), "give it with a unit, as in 90s, 15m or 2h")
	}
	return d, nil
}

func invalid(field, message, hint string) error {
	return board.Invalid([]board.Problem{{Field: field, Message: message}}).Try(hint)
}
