// Package secret finds the values of secrets, and keeps them out of what is stored.
package secret

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"muster/internal/ledger"
	"muster/internal/runner/sandbox"
)

// Vault is the one way to a secret's value. It reads the source each time, so a change needs no restart.
type Vault struct {
	Registry func() []*ledger.Secret
	Key      []byte // which only workers have

	seen sync.Map // every value that has been handed out
}

func (v *Vault) cipher() (cipher.AEAD, error) {
	if len(v.Key) == 0 {
		return nil, errors.New("only a worker can seal a secret, or open one")
	}
	key, err := hkdf.Key(sha256.New, v.Key, nil, "muster secrets 1", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal encrypts a value for the fleet's workers.
func (v *Vault) Seal(name, value string) ([]byte, error) {
	c, err := v.cipher()
	if err != nil {
		return nil, err
	}
	return c.Seal(nil, nil, []byte(value), []byte(name)), nil
}

// Open undoes Seal.
func (v *Vault) Open(s *ledger.Secret) ([]byte, error) {
	c, err := v.cipher()
	if err != nil {
		return nil, err
	}
	return c.Open(nil, nil, s.Sealed, []byte(s.Name))
}

// Resolve returns a secret's value. One that is not in the registry is the daemon's variable of that name, or "".
func (v *Vault) Resolve(ctx context.Context, name string) (string, error) {
	source, all := &ledger.Secret{Variable: name}, v.Registry()
	if i := slices.IndexFunc(all, func(s *ledger.Secret) bool { return s.Name == name }); i >= 0 {
		source = all[i]
	}
	data, err := v.read(ctx, source)
	if err != nil {
		return "", fmt.Errorf("the secret %s: %w", name, err)
	}
	value := strings.TrimSpace(string(data))
	v.seen.Store(value, true)
	return value, nil
}

func (v *Vault) read(ctx context.Context, s *ledger.Secret) ([]byte, error) {
	switch {
	case s.File != "":
		return os.ReadFile(sandbox.Expand(s.File))
	case s.Command != "":
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, "/bin/sh", "-c", s.Command)
		cmd.WaitDelay = time.Second
		return cmd.Output()
	case s.Sealed != nil:
		return v.Open(s)
	}
	return []byte(os.Getenv(s.Variable)), nil
}

// Known returns every value that this host has had, or can have without running a command.
func (v *Vault) Known(ctx context.Context) (values Values) {
	for _, s := range v.Registry() {
		if s.Command == "" {
			_, _ = v.Resolve(ctx, s.Name) // what it cannot read, it cannot leak
		}
	}
	for value := range v.seen.Range {
		values = append(values, value.(string))
	}
	return values
}

// Files lists the files that hold secrets.
func (v *Vault) Files() (paths []string) {
	for _, s := range v.Registry() {
		if s.File != "" {
			paths = append(paths, s.File)
		}
	}
	return paths
}
