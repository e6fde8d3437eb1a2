package board

import (
	"errors"
	"fmt"
)

// Code is the stable name of a kind of failure.
type Code string

// The codes.
const (
	ValidationFailed     Code = "VALIDATION_FAILED"
	InvalidTransition    Code = "INVALID_TRANSITION"
	ReportRequired       Code = "REPORT_REQUIRED"
	ReviewRequired       Code = "REVIEW_REQUIRED"
	AcceptanceUnverified Code = "ACCEPTANCE_UNVERIFIED"
	AcceptanceIncomplete Code = "ACCEPTANCE_INCOMPLETE"
	ReviewPending        Code = "REVIEW_PENDING"
	DeliveryNeedsCommit  Code = "DELIVERY_NEEDS_COMMIT"
	LandingRequired      Code = "LANDING_REQUIRED"
	ChildrenOpen         Code = "CHILDREN_OPEN"
	RollupRequired       Code = "ROLLUP_REQUIRED"
	RollupStale          Code = "ROLLUP_STALE"
	BaselineLocked       Code = "BASELINE_LOCKED"
	DependencyOpen       Code = "DEPENDENCY_OPEN"
	NotAssigned          Code = "NOT_ASSIGNED"
	SelfReview           Code = "SELF_REVIEW"
	FenceSuperseded      Code = "FENCE_SUPERSEDED"
	VersionConflict      Code = "VERSION_CONFLICT"
	ExecutionActive      Code = "EXECUTION_ACTIVE"
	NoSuchThing          Code = "NOT_FOUND"
	Conflict             Code = "CONFLICT"
	TooLarge             Code = "TOO_LARGE"
	Unauthenticated      Code = "UNAUTHENTICATED"
	Forbidden            Code = "FORBIDDEN"
	LedgerUnavailable    Code = "LEDGER_UNAVAILABLE" // nothing was changed
	OutcomeUnknown       Code = "OUTCOME_UNKNOWN"    // the change may yet be applied
	Unreachable          Code = "UNREACHABLE"
	HostFault            Code = "HOST_FAULT"   // a port, a disk or a file of this host
	Incompatible         Code = "INCOMPATIBLE" // this host cannot be in its fleet as it is, however often it starts
	BadUsage             Code = "USAGE"
	Internal             Code = "INTERNAL"
)

// Error is a failure put so that a person or a script can act on it.
type Error struct {
	Code    Code    `json:"code"`
	Message string  `json:"message"`
	Hint    string  `json:"hint" doc:"The next thing to type or do."`
	Details Details `json:"details"`
}

// Details holds what a script may want beyond the code.
type Details struct {
	Problems []Problem `json:"problems,omitempty"`
	Items    []int     `json:"items,omitempty" doc:"The items of the baseline that are at fault, from 1."`
	Tickets  []Key     `json:"tickets,omitempty" doc:"The first of the tickets that are in the way."`
}

// Problem is one thing wrong with an input.
type Problem struct {
	Line    int    `json:"line,omitempty" doc:"The line of an imported file, from 1."`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	s := p.Message
	if p.Field != "" {
		s = p.Field + ": " + s
	}
	if p.Line != 0 {
		s = fmt.Sprintf("line %d: %s", p.Line, s)
	}
	return s
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns the error for an input with one or more problems.
func Invalid(problems []Problem) *Error {
	e := &Error{Code: ValidationFailed, Message: problems[0].String(), Details: Details{Problems: problems}}
	if len(problems) > 1 {
		e.Message = fmt.Sprintf("%d problems, starting with %s", len(problems), e.Message)
	}
	return e
}

// Try sets the hint.
func (e *Error) Try(hint string) *Error {
	e.Hint = hint
	return e
}

// items names the items of the baseline that are at fault.
func (e *Error) items(items []int) *Error {
	e.Details.Items = items
	return e
}

// behind names the tickets that are in the way.
func (e *Error) behind(keys ...Key) *Error {
	e.Details.Tickets = keys
	return e
}

func (e *Error) Error() string { return e.Message }

// AsError returns the Error in err's chain, or else err as an internal one.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Internal, Message: err.Error(), Hint: "see the daemon's log"}
}
