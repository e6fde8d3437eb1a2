package etcd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// logCore shows etcd's complaints at debug level, since most of them are about
// faults that the fleet rides out. One that etcd would crash on goes to fatal.
type logCore struct {
	log   *slog.Logger
	fatal func(error)
}

func newLogger(log *slog.Logger, fatal func(error)) *zap.Logger { return zap.New(logCore{log, fatal}) }

func (c logCore) Enabled(level zapcore.Level) bool {
	return level >= zapcore.PanicLevel || level >= zapcore.WarnLevel && c.log.Enabled(context.Background(), slog.LevelDebug)
}

func (c logCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c logCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	err := errors.New(entry.Message)
	for _, field := range fields {
		if cause, ok := field.Interface.(error); ok {
			err = fmt.Errorf("%s: %w", entry.Message, cause)
		}
	}
	if entry.Level >= zapcore.PanicLevel {
		c.fatal(err)
	}
	c.log.Debug("etcd", "says", err)
	return nil
}

func (c logCore) With([]zapcore.Field) zapcore.Core { return c }
func (c logCore) Sync() error                       { return nil }
