package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"muster/config"
)

func TestTheLimitOnTheDaemonsLog(t *testing.T) {
	const size, line = 40 << 20, 64 << 10
	dir := t.TempDir()
	log := newLog(&config.Settings{LogFile: filepath.Join(dir, "log")}, true)
	kept := func() (total int64) {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				total += info.Size()
			}
		}
		return total
	}
	text := strings.Repeat("x", line-1024)
	for written := line; written <= 10*size; written += line {
		if log.Info(text); written == size && kept() < size*95/100 {
			t.Errorf("at its limit, it keeps %d bytes", kept())
		}
	}
	// Old files are removed in the background, and a quarter goes at a time.
	for deadline := time.Now().Add(time.Minute); kept() > size && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	if got := kept(); got > size || got < size*70/100 {
		t.Errorf("at ten times its limit, it keeps %d bytes", got)
	}
}
