package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"unicode/utf8"

	"muster/internal/board"
)

// checkText refuses what is not UTF-8, which JSON would quietly mend on its way to the daemon.
func checkText(texts ...string) error {
	if i := slices.IndexFunc(texts, func(s string) bool { return !utf8.ValidString(s) }); i >= 0 {
		return board.Errorf(board.ValidationFailed, "%.40q is not UTF-8 text", texts[i]).Try("convert it, as with iconv -t UTF-8")
	}
	return nil
}

// openInput opens a file, or for - standard input.
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	} else if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, unreadable(fmt.Errorf("%s is a directory", path))
	}
	file, err := os.Open(path)
	return file, unreadable(err)
}

// readInput reads such a file, up to a limit.
func readInput(path string, limit int64) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, unreadable(err)
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return board.Errorf(board.ValidationFailed, "cannot read the file: %v", err).Try("name a file, or - for standard input")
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
