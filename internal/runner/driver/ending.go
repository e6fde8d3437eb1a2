package driver

import (
	"fmt"

	"muster/internal/board"
)

// earlyEnd ends a run from wherever it is found to be over.
type earlyEnd board.Ending

func (e earlyEnd) Error() string { return e.Detail }

func ending(outcome board.Outcome, format string, args ...any) earlyEnd {
	return earlyEnd{Outcome: outcome, Detail: fmt.Sprintf(format, args...)}
}

// hold ends a run that needs a person. The text says what is wrong, and what is needed.
func hold(format string, args ...any) earlyEnd {
	end := ending(board.Stopped, format, args...)
	end.Hold = end.Detail
	return end
}
