package share

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"
)

// Go's scheduler shares the processors by goroutine, which favours whoever
// sends most at once. So an owner with work under way holds back its next piece,
// but only while others are calling too and the processors are all taken.
const (
	// companyTime is how long after its last request an owner counts as calling.
	companyTime = 5 * time.Second
	lookEvery   = time.Millisecond
	// These bound the wait at the head of a line: the work under way may only be waiting for the forge.
	maxStartWait, maxGrowWait = 25 * time.Millisecond, 500 * time.Millisecond
)

// awaitTurn comes before each request, and each part of a large body.
func (s *Share) awaitTurn(ctx context.Context) {
	if s.working.Load() >= aFew && s.home.hasCompany() {
		s.starting.wait(ctx, maxStartWait, func() bool {
			_, waiting := processorUse()
			return s.working.Load() >= aFew && waiting >= processors()
		})
	}
}

// awaitGrowth is for a request that turns out to be heavy. One of those can keep a processor for long.
func (s *Share) awaitGrowth(ctx context.Context) {
	if s.heavy.Load() > 0 && s.home.hasCompany() {
		s.growing.wait(ctx, maxGrowWait, func() bool {
			running, waiting := processorUse()
			return s.heavy.Load() > 0 && running+waiting >= processors()
		})
	}
}

func (h *Home) hasCompany() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.switched) < companyTime
}

// processors counts at least two, since the goroutine that asks is itself running.
func processors() uint64 { return uint64(max(runtime.GOMAXPROCS(0), 2)) }

var processorUse = func() (running, waiting uint64) {
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64(), samples[1].Value.Uint64()
}

// line lets its waiters go one by one, in order.
type line struct{ head, nudged chan struct{} }

func newLine() line { return line{make(chan struct{}, 1), make(chan struct{}, 1)} }

// wait returns once the caller is at the head, and blocked is false or has been true for atMost.
func (l line) wait(ctx context.Context, atMost time.Duration, blocked func() bool) {
	select {
	case l.head <- struct{}{}:
		defer func() { <-l.head }()
	case <-ctx.Done():
		return
	}
	for start := time.Now(); blocked() && time.Since(start) < atMost; {
		select {
		case <-l.nudged:
		case <-time.After(lookEvery):
		}
	}
}

// nudge has the head of the line look again.
func (l line) nudge() {
	select {
	case l.nudged <- struct{}{}:
	default:
	}
}
