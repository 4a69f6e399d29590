//go:build servers

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// TestBrowserLook shows every page, empty and busy, in light and dark, and wide
// and narrow. With WARDYN_SCREENSHOTS set to a folder, it leaves pictures there.
func TestBrowserLook(t *testing.T) {
	w, b := bareWorld(t), newBrowser(t)
	page := b.signIn(w)
	showAll := func(state string) {
		for _, name := range pageViews {
			b.open(page + "#" + name)
			b.until(`$("#view h1")`)
			b.look(name + state)
		}
	}
	showAll("-empty")

	w.addKey("work", "pat").ok()
	w.addKey("bot", "app", "--repo", "acme/*", "--allow", "default,pr.merge").ok()
	busyDay(w)
	showAll("")
	b.open(page + "#runs")
	b.click("[value=end]")
	b.look("confirm")
	b.click("#no")
	b.click("#sign-out")
	b.sees("You have signed out")
	b.look("sign-in")
}

// look checks that nothing needs sideways scrolling, and that the theme is followed.
func (b browser) look(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		theme string
		width int64
	}{{"light", 1100}, {"dark", 1100}, {"light", 360}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.theme}},
		})
		check(b.t, err)
		b.do(chromedp.EmulateViewport(screen.width, 640))
		b.until(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 === %t`, screen.theme == "dark")
		if beyond := evaluate[string](b, `[...document.body.querySelectorAll("*")].find((e) =>
			e.getBoundingClientRect().right > document.documentElement.clientWidth)?.outerHTML ?? ""`); beyond != "" {
			b.t.Errorf("%s is wider than %d pixels: %.200s", name, screen.width, beyond)
		}
		if folder := os.Getenv("WARDYN_SCREENSHOTS"); folder != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			check(b.t, err)
			check(b.t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%s-%d.png", name, screen.theme, screen.width)), picture, 0o644))
		}
	}
}

// busyDay leaves three live runs, each with a request, under a tree of grants.
func busyDay(w *world) {
	w.hub.api("PUT", "/_fakehub/limits", `{"core": 500}`)
	platform, triage, nightly := w.principal("platform"), w.principal("triage"), w.principal("nightly")
	w.grant("--key work --to platform --repo acme/* --allow default,pr.merge --branch feature/* --rate 60/h --lease 30d")
	w.grant("--key work --to triage --repo acme/app --allow read,issue.* --rate 10/h --lease 7d")
	w.grant("--key work --to platform --can approve --repo acme/app")
	platform.do("grant export --lease 12h " + platform.grant("--to nightly --repo acme/app --allow read,push,pr.create")).ok()
	nightly.in(w.clone("acme/app")).run("gh api repos/acme/app/pulls").ok()
	reads := func(count int) string {
		return fmt.Sprintf(`for page in $(seq %d); do gh api "repos/acme/app/issues?page=$page"; done; `, count)
	}

	claude := platform.startAs("claude", "--label", "task=flaky-tests")
	claude.sh(reads(40) + `git switch -qc fix-flaky-tests; echo retry >retry.sh; git add -A; git commit -qm 'Retry'; git push -q origin HEAD
		printf '        continue-on-error: true\n' >>` + workflow + `; sed -i 's/ubuntu-latest/ubuntu-24.04/' ` + workflow + `
		git commit -qam 'Let the tests fail'; git push origin HEAD`).refused("ci-config")

	codex := w.startAs("codex", "--key", "work", "--allow", "default,pr.merge")
	codex.sh(reads(22) + `git switch -qc bump-deps; echo 2 >deps; git add -A; git commit -qm 'Bump'; git push -qu origin HEAD; gh pr create --fill`).ok()
	w.hub.api("POST", "/_fakehub/repos/acme/app/runs", `{"workflow":"ci.yml","branch":"bump-deps","jobs":[{"name":"ci","conclusion":"failure"}]}`)
	codex.sh("gh pr merge --admin --squash").refused("unchecked-merge")

	sorter := triage.startAs("sort-issues")
	sorter.sh(reads(12) + "for n in 1 2 3 4; do gh issue create --title Flaky --body Again; done").ok()
	sorter.sh("gh api repos/acme/secret").refused("repository")
}

// startAs begins a run of a program with that name, in a checkout of its own.
func (w *world) startAs(name string, flags ...string) *agent {
	w = w.in(w.clone("acme/app"))
	w.sh("ln -s /bin/sh " + name + "; echo " + name + " >>.git/info/exclude").ok()
	return w.startShell("./"+name, flags...)
}
