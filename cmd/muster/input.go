package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"muster/internal/board"
)

// needs accepts exactly the named arguments.
func needs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s needs a %s", cmd.Name(), names[len(args)])
		} else if len(args) > len(names) {
			return fmt.Errorf("%s does not expect %q; text with spaces needs quotes, and its form is: %s", cmd.Name(), args[len(names)], cmd.Use)
		}
		return nil
	}
}

// required refuses a command line that leaves a flag out or empty.
func required(flag string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if cmd.Flag(flag).Value.String() == "" {
			return fmt.Errorf("%s needs --%s", cmd.Name(), flag)
		}
		return nil
	}
}

// checkText refuses what is not UTF-8, which JSON would quietly mend on its way to the daemon.
func checkText(texts ...string) error {
	if i := slices.IndexFunc(texts, func(s string) bool { return !utf8.ValidString(s) }); i >= 0 {
		return board.Errorf(board.ValidationFailed, "%.40q is not UTF-8 text", texts[i]).Try("convert it, as with iconv -t UTF-8")
	}
	return nil
}

// readInput reads up to a limit from a file, or for - from standard input.
func readInput(path string, limit int64) (data []byte, err error) {
	file := os.Stdin
	if path != "-" {
		file, err = os.Open(path)
	}
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, limit))
	}
	if err != nil {
		return nil, board.Errorf(board.ValidationFailed, "cannot read the file: %v", err).Try("name a file, or - for standard input")
	}
	return data, nil
}

// textArgument returns a text, or for - what is on standard input.
func textArgument(text string) (string, error) {
	const limit = 1 << 20 // past any that the board takes
	if text != "-" {
		return text, nil
	}
	data, err := readInput(text, limit)
	if err == nil && len(data) < limit {
		err = checkText(string(data))
	}
	return string(data), err
}
