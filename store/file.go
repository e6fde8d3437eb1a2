package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"time"

	"go.etcd.io/bbolt"

	"muster/internal/board"
	"muster/internal/ledger"
	"muster/internal/ledger/boltfile"
)

// format is the version of the file's layout.
const format = "2"

// The buckets. Every value but the format is sealed.
var (
	metaBucket    = []byte("about")   // the format, and the state below
	hotBucket     = []byte("hot")     // ledger key → record, for what is kept in memory
	coldBucket    = []byte("cold")    // the same for the rest
	eventsBucket  = []byte("events")  // revision → that commit's log, with its key
	historyBucket = []byte("history") // ticket and revision → nothing
	buckets       = [][]byte{metaBucket, hotBucket, coldBucket, eventsBucket, historyBucket}

	formatKey = []byte("format")
	stateKey  = []byte("state")
)

func openFile(path string, log *slog.Logger) (*bbolt.DB, error) {
	db, err := openWhole(path)
	if errors.Is(err, boltfile.ErrDamaged) {
		aside := path + ".damaged"
		if err := os.Rename(path, aside); err != nil {
			return nil, err
		}
		log.Warn("this host's store is damaged; it was set aside and will be rebuilt from the ledger", "cause", err, "kept_as", aside)
		return openWhole(path)
	}
	return db, err
}

func openWhole(path string) (db *bbolt.DB, err error) {
	// Buckets come in order of name, so the format is checked before any other value.
	err = boltfile.Verify(path, func(bucket, key, value []byte) error {
		if !bytes.Equal(bucket, metaBucket) || !bytes.Equal(key, formatKey) {
			_, err := unseal(key, value)
			return err
		} else if string(value) != format {
			return board.Errorf(board.HostFault, "%s is in format %.20q, and this version of Muster reads format %s", path, value, format).
				Try("run the Muster that wrote it")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = boltfile.Guard(func() (err error) {
		if db, err = bbolt.Open(path, 0o600, fileOptions); err != nil {
			return err
		} else if err = db.Update(prepare); err != nil || !shrink(db) {
			return err
		}
		_ = db.Close()
		db, err = bbolt.Open(path, 0o600, fileOptions)
		return err
	})
	if err != nil {
		if db != nil {
			_ = db.Close()
		}
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

var fileOptions = &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType}

// shrink replaces a file that is mostly free pages with a compact copy, and reports whether it did. bbolt reuses pages, but never gives them back.
func shrink(db *bbolt.DB) bool {
	const worthwhile = 16 << 20
	info, err := os.Stat(db.Path())
	if free := int64(db.Stats().FreeAlloc); err != nil || free < worthwhile || 2*free < info.Size() {
		return false
	}
	path := db.Path() + ".compact"
	_ = os.Remove(path)
	defer os.RemoveAll(path)
	compact, err := bbolt.Open(path, 0o600, fileOptions)
	return err == nil && errors.Join(bbolt.Compact(compact, db, 16<<20), compact.Close()) == nil && os.Rename(path, db.Path()) == nil
}

func prepare(tx *bbolt.Tx) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put(formatKey, []byte(format))
}

// read runs a read transaction. Damage stops the store; the next Open repairs it.
func (s *Store) read(read func(*bbolt.Tx) error) error {
	err := boltfile.Guard(func() error { return s.db.View(read) })
	if errors.Is(err, boltfile.ErrDamaged) {
		err = board.Errorf(board.HostFault, "%s is %v", s.options.Path, err).Try("muster up, which rebuilds it from the ledger")
		select {
		case s.broken <- err:
		default:
		}
	}
	return err
}

// Pin calls a function with the file's path, and keeps the file mapped where it is meanwhile.
func (s *Store) Pin(use func(path string)) {
	_ = s.db.View(func(*bbolt.Tx) error {
		use(s.options.Path)
		return nil
	})
}

const sealSize = 12

// seal lays a value out as checksum, version, value. bbolt checks only its own headers.
func seal(key []byte, e ledger.Entry) []byte {
	sealed := make([]byte, sealSize, sealSize+len(e.Value))
	binary.BigEndian.PutUint64(sealed[4:], uint64(e.Version))
	sealed = append(sealed, e.Value...)
	binary.BigEndian.PutUint32(sealed, checksum(key, sealed[4:]))
	return sealed
}

// unseal undoes seal. The value that it returns is part of sealed.
func unseal(key, sealed []byte) (ledger.Entry, error) {
	if len(sealed) < sealSize || binary.BigEndian.Uint32(sealed) != checksum(key, sealed[4:]) {
		return ledger.Entry{}, fmt.Errorf("%w: a record fails its checksum", boltfile.ErrDamaged)
	}
	return ledger.Entry{Key: string(key), Value: sealed[sealSize:], Version: ledger.Revision(binary.BigEndian.Uint64(sealed[4:]))}, nil
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}
