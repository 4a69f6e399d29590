package checkout

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/wardyn-broker/wardyn-broker/internal/inert"
)

const (
	// grace spares a command that ends at once the kernel's slow teardown of a watch.
	grace = 100 * time.Millisecond
	// settle lets the writer that woke the guard finish its write.
	settle = 2 * time.Millisecond
	// patrol is how often the guard looks for what no watch would announce.
	patrol = time.Second
	// restFactor keeps the search for nested repositories to a small share of one core.
	restFactor = 30
	// undoneSuffix marks the copy of a hook that was undone. git ignores samples.
	undoneSuffix = ".undone.sample"
)

type guard struct {
	checkout *Checkout
	stateDir string
	areas    []*area
	report   func(string)
	failures map[string]bool // reported already
}

// Guard undoes and reports each change in the checkout that would have the
// host's git or coding agent run a command, or git send a credential elsewhere. What the user had
// is recorded under stateDir until stop has swept a last time, so that after
// a crash the next Guard undoes what was left. Call stop once the agent is gone.
func (c *Checkout) Guard(stateDir string, report func(string)) (stop func(), err error) {
	g := &guard{checkout: c, stateDir: stateDir, failures: map[string]bool{}}
	g.report = func(line string) { report(inert.Line(line)) }
	for _, dir := range []string{c.CommonDir, c.Root} {
		a, err := g.openArea(dir)
		if err != nil {
			g.close(false)
			return nil, fmt.Errorf("cannot guard the checkout: %w", err)
		}
		g.areas = append(g.areas, a)
	}
	g.sweep(false)

	quit := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { g.watch(quit) })
	return sync.OnceFunc(func() {
		close(quit)
		watching.Wait()
		g.survey()
		g.close(g.sweep(true))
	}), nil
}

func (g *guard) watch(quit <-chan struct{}) {
	select {
	case <-quit:
		return
	case <-time.After(grace):
	}
	watcher, err := fsnotify.NewBufferedWatcher(1024)
	if err != nil {
		g.report(fmt.Sprintf("cannot watch the checkout (%v); checking it every second instead", err))
		watcher = &fsnotify.Watcher{}
	} else {
		defer func() { go watcher.Close() }()
	}
	wake := time.NewTimer(0)
	defer wake.Stop()
	var nextSurvey time.Time
	for stirred := true; ; {
		select {
		case <-quit:
			return
		case <-watcher.Errors: // events were lost; the patrol makes up for them
		case event := <-watcher.Events:
			if !stirred && event.Op != fsnotify.Chmod { // our own reading of a split index touches it
				stirred = true
				wake.Reset(settle)
			}
		case start := <-wake.C:
			delay := patrol
			if start.After(nextSurvey) {
				g.survey()
				nextSurvey = time.Now().Add(restFactor * time.Since(start))
			} else if stirred {
				delay = min(delay, time.Until(nextSurvey))
			}
			if err == nil {
				g.addWatches(watcher)
			}
			g.sweep(false)
			stirred = false
			wake.Reset(delay)
		}
	}
}

func (g *guard) addWatches(watcher *fsnotify.Watcher) {
	watched := map[string]bool{}
	for _, dir := range watcher.WatchList() {
		watched[dir] = true
	}
	g.each(func(a *area, path string, _ role) {
		if dir := filepath.Dir(path); !watched[dir] && Within(a.dir, dir) {
			watched[dir] = true
			_ = watcher.Add(dir) // absent, or past the kernel's limit: the patrol covers it
		}
	})
}

func (g *guard) survey() {
	for _, a := range g.areas {
		a.survey()
	}
}

// sweep checks every known file, and reports whether all are now safe.
func (g *guard) sweep(final bool) (safe bool) {
	safe = true
	note := func(path string, err error) {
		if err != nil && !g.failures[path] {
			g.report(fmt.Sprintf("could not undo a change to %s (%v); inspect it before you run git there", path, err))
			g.failures[path] = true
		}
		safe = safe && err == nil
	}
	g.each(func(a *area, path string, r role) {
		if r != roleIndex && (r != roleTodo || final) { // the agent's own `git rebase --exec` needs its lines
			note(path, g.check(a, path, r))
		}
	})
	// Indexes come last, since git reads them with the repaired configuration.
	g.each(func(a *area, path string, r role) {
		if r == roleIndex {
			note(path, g.checkIndex(a, path, final))
		}
	})
	return safe
}

func (g *guard) each(visit func(a *area, path string, r role)) {
	for _, a := range g.areas {
		for path, r := range a.roles {
			visit(a, path, r)
		}
	}
}

// check repairs one file. A repair is dropped and made anew if the file has
// changed meanwhile, so that git's next, harmless edit is not lost.
func (g *guard) check(a *area, path string, r role) error {
	const attempts = 20
	for i := range attempts {
		now := a.read(path)
		if last, judged := a.accepted[path]; judged && now == last {
			return nil
		}
		forAgent := r.forAgent()
		if forAgent && now != a.Trusted[path] && a.permitsAgentFile(r, path, now) {
			return nil
		}
		want, what := g.judge(r, path, a.Trusted[path], a.lastGood(path), now)
		if want != now {
			unchanged := func() bool { return i == attempts-1 || a.read(path) == now }
			if err := a.write(path, want, unchanged); errors.Is(err, errChanged) {
				continue
			} else if err != nil {
				return err
			}
			if r == roleHook && now.Kind == regular { // the user may have written it, on the host
				if a.write(path+undoneSuffix, node{regular, now.Data, 0o600}, func() bool { return true }) == nil {
					what += " (kept as " + filepath.Base(path) + undoneSuffix + ")"
				}
			}
			harm := "git on the host run a command or send a credential elsewhere"
			if forAgent {
				harm = "a coding agent on the host run a command"
				if kept := g.keepUndone(path, now); kept != "" {
					harm += "; its text is kept in " + kept
				}
			}
			if what != "" {
				g.report(fmt.Sprintf("undid %s in %s: it could make %s", what, g.shorten(path), harm))
			}
		}
		if r == roleConfig { // the other verdicts are cheap, and some depend on more than the file
			a.accepted[path] = want
		}
		break
	}
	return nil
}

func (g *guard) shorten(path string) string {
	if name, err := filepath.Rel(g.checkout.Root, path); err == nil && filepath.IsLocal(name) {
		return name
	}
	return path
}

func (g *guard) close(safe bool) {
	for _, a := range g.areas {
		a.close(safe)
	}
}
