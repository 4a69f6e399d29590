// Package turns shares costly work fairly between runs.
package turns

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Queue lets a few pieces of work go on at once. No run has more than its
// share of them going on or next in line, so runs that wait take turns.
type Queue struct {
	share int64
	all   *semaphore.Weighted

	mu   sync.Mutex
	runs map[string]*line
}

// line is one run's own work.
type line struct {
	*semaphore.Weighted
	length int
}

// New returns a queue for atOnce pieces of work, and share of them for one run.
func New(atOnce, share int64) *Queue {
	return &Queue{share: share, all: semaphore.NewWeighted(atOnce), runs: map[string]*line{}}
}

// Take waits for run's turn, which lasts until done is called. It fails only
// with the cause of ctx's end.
func (q *Queue) Take(ctx context.Context, run string) (done func(), err error) {
	own := q.join(run)
	if own.Acquire(ctx, 1) == nil {
		if q.all.Acquire(ctx, 1) == nil {
			return func() { q.all.Release(1); own.Release(1); q.leave(run) }, nil
		}
		own.Release(1)
	}
	q.leave(run)
	return nil, context.Cause(ctx)
}

func (q *Queue) join(run string) *line {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.runs[run] == nil {
		q.runs[run] = &line{Weighted: semaphore.NewWeighted(q.share)}
	}
	q.runs[run].length++
	return q.runs[run]
}

func (q *Queue) leave(run string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.runs[run].length--; q.runs[run].length == 0 {
		delete(q.runs, run)
	}
}
