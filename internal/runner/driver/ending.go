package driver

import (
	"errors"
	"fmt"

	"muster/internal/board"
)

// earlyEnd ends a run from wherever it is found to be over.
type earlyEnd board.Ending

func (e earlyEnd) Error() string { return e.Detail }

// endingOf says how an error ends a run. Any but an earlyEnd is a fault, which the ticket has not caused.
func endingOf(err error) board.Ending {
	if early, ok := errors.AsType[earlyEnd](err); ok {
		return board.Ending(early)
	}
	_, shared := errors.AsType[remoteError](err)
	return board.Ending{Outcome: board.Faulted, Detail: err.Error(), Shared: shared}
}

func succeeded(format string, args ...any) board.Ending {
	return board.Ending(ending(board.Succeeded, format, args...))
}

func ending(outcome board.Outcome, format string, args ...any) earlyEnd {
	return earlyEnd{Outcome: outcome, Detail: fmt.Sprintf(format, args...)}
}

// hold ends a run that needs a person. The text says what is wrong, and what is needed.
func hold(format string, args ...any) earlyEnd {
	end := ending(board.Stopped, format, args...)
	end.Hold = end.Detail
	return end
}
