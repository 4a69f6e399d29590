package audit

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/wardyn-broker/wardyn-broker/internal/hint"
	"github.com/wardyn-broker/wardyn-broker/internal/store"
)

// mark is a place in the chain: an entry, and the hash of all up to it.
type mark struct {
	Seq  int64  `json:"seq"`
	Hash []byte `json:"hash"`
}

// span is signed, so entries cannot be cut off either end unnoticed.
type span struct {
	// Pruned is the last entry that retention removed, and Last the newest.
	Pruned, Last mark
	Keep         Retention
}

func (l *Log) sign(parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, []byte(l.key.Reveal()))
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// next returns the mark of the entry that follows m.
func (l *Log) next(m mark, millis int64, entry []byte) mark {
	return mark{m.Seq + 1, l.sign(fmt.Appendf(nil, "entry %d %d %x ", m.Seq+1, millis, m.Hash), entry)}
}

func (l *Log) loadSpan(ctx context.Context, tx *sql.Tx) (s span, err error) {
	var text, mac []byte
	err = tx.QueryRowContext(ctx, "SELECT span, mac FROM audit_span").Scan(&text, &mac)
	if errors.Is(err, sql.ErrNoRows) || err == nil && !hmac.Equal(mac, l.sign([]byte("span "), text)) {
		return s, tampered("the record of the log's ends was altered")
	}
	if err != nil {
		return s, err
	}
	return s, json.Unmarshal(text, &s)
}

func (l *Log) saveSpan(ctx context.Context, tx *sql.Tx, s span) error {
	text, err := json.Marshal(s)
	if err == nil {
		_, err = tx.ExecContext(ctx, "UPDATE audit_span SET span = $1, mac = $2", string(text), l.sign([]byte("span "), text))
	}
	return err
}

// Append records entries as part of tx, so that a change and its record are
// committed together or not at all.
func (l *Log) Append(ctx context.Context, tx *sql.Tx, entries ...Entry) error {
	s, err := l.loadSpan(ctx, tx)
	if err != nil {
		return err
	}
	insert, err := tx.PrepareContext(ctx, "INSERT INTO audit (seq, time, hash, entry) VALUES ($1, $2, $3, $4)")
	if err != nil {
		return err
	}
	defer insert.Close()
	for _, e := range entries {
		if e.Seq = s.Last.Seq + 1; e.Time.IsZero() {
			e.Time = time.Now().UTC()
		}
		text, err := json.Marshal(e)
		if err != nil {
			return err
		}
		s.Last = l.next(s.Last, e.Time.UnixMilli(), text)
		if _, err := insert.ExecContext(ctx, e.Seq, e.Time.UnixMilli(), s.Last.Hash, string(text)); err != nil {
			return err
		}
		if err := index(ctx, tx, e); err != nil {
			return err
		}
	}
	return l.saveSpan(ctx, tx, s)
}

// Verified describes a chain that holds.
type Verified struct {
	Entries int64 `json:"entries"`
	Pruned  int64 `json:"pruned"`
	// Head can be noted elsewhere, to show later that the log was not rolled back.
	Head string `json:"head"`
}

// Verify checks every entry that is kept, a page at a time so that the home
// goes on working.
func (l *Log) Verify(ctx context.Context) (Verified, error) {
	if err := l.Flush(); err != nil {
		return Verified{}, err
	}
	var at mark
	for {
		var s span
		var page []row
		err := l.db.InTx(ctx, func(tx *sql.Tx) (err error) {
			if s, err = l.loadSpan(ctx, tx); err != nil {
				return err
			}
			// Starting from the first row also finds one that was put before the span.
			from := at.Seq
			if at.Seq <= s.Pruned.Seq {
				at, from = s.Pruned, math.MinInt64
			}
			page, err = store.Select(ctx, tx, (*row).columns, "SELECT seq, time, hash, entry FROM audit WHERE seq > $1 ORDER BY seq LIMIT $2", from, pageSize)
			return err
		})
		if err != nil {
			return Verified{}, err
		}
		for _, r := range page {
			if at, err = l.check(at, r); err != nil {
				return Verified{}, err
			}
		}
		if len(page) == pageSize {
			continue
		}
		if !bytes.Equal(at.Hash, s.Last.Hash) {
			return Verified{}, tampered(fmt.Sprintf("the entries after %d are missing", at.Seq))
		}
		return Verified{at.Seq - s.Pruned.Seq, s.Pruned.Seq, fmt.Sprintf("%d:%x", at.Seq, at.Hash)}, nil
	}
}

// check returns r's mark, if r is the entry that follows m.
func (l *Log) check(m mark, r row) (mark, error) {
	if m = l.next(m, r.millis, r.entry); r.Seq != m.Seq || !bytes.Equal(r.Hash, m.Hash) {
		return m, tampered(fmt.Sprintf("entry %d is missing or was altered", m.Seq))
	}
	return m, nil
}

type row struct {
	mark
	millis int64
	entry  []byte
}

func (r *row) columns() []any { return []any{&r.Seq, &r.millis, &r.Hash, &r.entry} }

func tampered(what string) error {
	return hint.New("the audit log does not verify: "+what, "someone changed the database outside the home; keep a copy of it, and rotate the keys")
}
