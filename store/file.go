package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"muster/internal/board"
	"muster/internal/ledger"
)

// format is the version of the file's layout.
const format = "1"

// The buckets. Every value but the format is sealed.
var (
	metaBucket    = []byte("meta")    // the format, and the state below
	hotBucket     = []byte("hot")     // ledger key → record, for what is kept in memory
	coldBucket    = []byte("cold")    // the same for the rest
	eventsBucket  = []byte("events")  // revision → that commit's log
	historyBucket = []byte("history") // ticket and revision → nothing
	buckets       = [][]byte{metaBucket, hotBucket, coldBucket, eventsBucket, historyBucket}

	formatKey = []byte("format")
	stateKey  = []byte("state")
)

var errDamaged = errors.New("damaged")

func openFile(path string, log *slog.Logger) (*bbolt.DB, error) {
	if err := verify(path); errors.Is(err, errDamaged) {
		aside := path + ".damaged"
		if err := os.Rename(path, aside); err != nil {
			return nil, err
		}
		log.Warn("this host's store is damaged; it was set aside and will be rebuilt from the ledger", "cause", err, "kept_as", aside)
	} else if err != nil {
		return nil, err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if err := db.Update(prepare); err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("write %s: %w", path, err)
	}
	return db, nil
}

func prepare(tx *bbolt.Tx) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put(formatKey, []byte(format))
}

// verify reads the whole file, so that damage shows before anything relies on it.
func verify(path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return guard(func() error {
		db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
		if errors.As(err, new(syscall.Errno)) || errors.Is(err, bolterrors.ErrTimeout) {
			return fmt.Errorf("open %s: %w", path, err)
		} else if err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		defer db.Close()
		return db.View(func(tx *bbolt.Tx) error { return verifyBuckets(tx, path) })
	})
}

func verifyBuckets(tx *bbolt.Tx, path string) error {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil // created, but never written
	}
	if found := string(tx.Bucket(metaBucket).Get(formatKey)); found != format {
		return board.Errorf(board.HostFault, "%s is in format %.20q, and this version of Muster reads format %s", path, found, format).
			Try("run the newer Muster that wrote it")
	}
	for _, name := range buckets {
		err := tx.Bucket(name).ForEach(func(key, value []byte) error {
			if string(key) == string(formatKey) {
				return nil
			}
			_, err := unseal(key, value)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// guard turns the panics and memory faults that bbolt meets in a damaged file into errors.
func guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", errDamaged, r)
		}
	}()
	return read()
}

// read runs a read transaction. Damage stops the store; the next Open repairs it.
func (s *Store) read(read func(*bbolt.Tx) error) error {
	err := guard(func() error { return s.db.View(read) })
	if errors.Is(err, errDamaged) {
		err = board.Errorf(board.HostFault, "%s is %v", s.options.Path, err).Try("muster up, which rebuilds it from the ledger")
		select {
		case s.broken <- err:
		default:
		}
	}
	return err
}

// seal lays a value out as checksum, version, value. bbolt checks only its own headers.
func seal(key []byte, e ledger.Entry) []byte {
	sealed := make([]byte, 12, 12+len(e.Value))
	binary.BigEndian.PutUint64(sealed[4:], uint64(e.Version))
	sealed = append(sealed, e.Value...)
	binary.BigEndian.PutUint32(sealed, checksum(key, sealed[4:]))
	return sealed
}

// unseal undoes seal. The value that it returns is part of sealed.
func unseal(key, sealed []byte) (ledger.Entry, error) {
	if len(sealed) < 12 || binary.BigEndian.Uint32(sealed) != checksum(key, sealed[4:]) {
		return ledger.Entry{}, fmt.Errorf("%w: a record fails its checksum", errDamaged)
	}
	return ledger.Entry{Key: string(key), Value: sealed[12:], Version: ledger.Revision(binary.BigEndian.Uint64(sealed[4:]))}, nil
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}
