package wallet

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/wardyn-broker/wardyn-broker/internal/policy"
)

// Branch names a branch at a forge, for one line of runs.
type Branch struct {
	Line string
	// Host is the URL where requests really go, since any key can claim any host's name.
	Host string
	Repo policy.Repo
	Name string
}

// Owns reports whether a run of that line created b.
func (w *Wallet) Owns(ctx context.Context, b Branch) (owns bool, err error) {
	err = w.db.QueryRowContext(ctx,
		"SELECT EXISTS (SELECT 1 FROM own_branches WHERE holder = $1 AND host = $2 AND repo = $3 AND branch = $4)", b.key()...).Scan(&owns)
	return owns, err
}

// Reserve records that attempt is about to create the branches for their line.
// They count as its own, unless Withdraw comes before Claim.
func (w *Wallet) Reserve(ctx context.Context, attempt string, branches []Branch) error {
	return w.forAttempt(ctx, attempt, branches, "INSERT INTO own_branches VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING")
}

// Withdraw undoes Reserve for the branches that nobody has claimed since.
func (w *Wallet) Withdraw(ctx context.Context, attempt string, branches []Branch) error {
	return w.forAttempt(ctx, attempt, branches, "DELETE FROM own_branches WHERE holder = $1 AND host = $2 AND repo = $3 AND branch = $4 AND attempt = $5")
}

func (w *Wallet) forAttempt(ctx context.Context, attempt string, branches []Branch, statement string) error {
	return w.db.InTx(ctx, func(tx *sql.Tx) error {
		for _, b := range branches {
			if _, err := tx.ExecContext(ctx, statement, append(b.key(), attempt)...); err != nil {
				return err
			}
		}
		return nil
	})
}

// Claim records that a run of that line created b. Whoever made an earlier
// branch of that name does not own this one.
func (w *Wallet) Claim(ctx context.Context, b Branch) error {
	_, err := w.db.ExecContext(ctx,
		"INSERT INTO own_branches VALUES ($1, $2, $3, $4, '') ON CONFLICT (host, repo, branch) DO UPDATE SET holder = excluded.holder, attempt = ''", b.key()...)
	return err
}

// Disown forgets b, so that a later branch of that name is no agent's.
func (w *Wallet) Disown(ctx context.Context, b Branch) error {
	_, err := w.db.ExecContext(ctx, "DELETE FROM own_branches WHERE host = $1 AND repo = $2 AND branch = $3", b.key()[1:]...)
	return err
}

func (b Branch) key() []any {
	return []any{b.Line, b.Host, cmp.Or(b.Repo.ID, b.Repo.Name), []byte(b.Name)}
}
