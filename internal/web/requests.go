package web

import (
	"slices"
	"strings"

	"github.com/wardyn-broker/wardyn-broker/internal/control"
	"github.com/wardyn-broker/wardyn-broker/internal/policy"
	"github.com/wardyn-broker/wardyn-broker/internal/wallet"
)

// An agent must not be able to freeze the page with its diffs. Evidence weighs
// its bytes, and lineWeight for each line.
const (
	maxRequests      = 50
	lineWeight       = 50
	maxRequestWeight = 250_000
	maxViewWeight    = 1_000_000
)

type request struct {
	wallet.Request
	// From is the zero value if the viewer may not see the run.
	From control.RunStatus
	// Clipped means that some of the evidence is left out.
	Clipped bool
}

func (v visit) requests(s control.Status) (any, error) {
	var shown []request
	weight := 0
	for _, waiting := range s.Waiting {
		if len(shown) == maxRequests || weight >= maxViewWeight {
			break
		}
		r := request{Request: waiting}
		if run := slices.IndexFunc(s.Runs, func(run control.RunStatus) bool { return run.ID == r.Run }); run >= 0 {
			r.From = s.Runs[run]
		}
		weight += r.clip()
		shown = append(shown, r)
	}
	return struct {
		excerpt[request]
		Keys, Runs int
	}{excerpt[request]{shown, len(s.Waiting) - len(shown)}, s.Keys, len(s.Runs)}, nil
}

// clip cuts the evidence down to about maxRequestWeight, and returns what it then weighs.
func (r *request) clip() (weight int) {
	for _, a := range r.Actions {
		for i, f := range a.Findings {
			kept := 0
			for text := range strings.Lines(f.Evidence) {
				if r.Clipped = weight >= maxRequestWeight; r.Clipped {
					break
				}
				kept, weight = kept+len(text), weight+len(text)+lineWeight
			}
			a.Findings[i].Evidence = f.Evidence[:kept]
		}
	}
	return weight
}

func addsRepo(f policy.Finding) bool { return f.Rule == policy.RuleRepository }

// AddsRepo reports whether an approval adds a repository, which lasts for the run.
func (r request) AddsRepo() bool { return slices.ContainsFunc(policy.FindingsOf(r.Actions), addsRepo) }

// OnlyAddsRepo reports whether an approval does nothing else.
func (r request) OnlyAddsRepo() bool {
	return len(slices.DeleteFunc(policy.FindingsOf(r.Actions), addsRepo)) == 0
}

// line is a line of evidence, with the class that colours it.
type line struct{ Class, Text string }

// Evidence returns every line of a finding's diff, checks or arguments.
func (request) Evidence(f policy.Finding) (lines []line) {
	inHunk := false
	for text := range strings.Lines(f.Evidence) {
		l := line{Text: strings.TrimSuffix(text, "\n")}
		switch {
		case f.Rule == policy.RuleCIConfig && len(f.Paths) > 0:
			l.Class = diffClass(l.Text, inHunk)
			inHunk = l.Class != "meta"
		case f.Rule == policy.RuleUncheckedMerge && strings.HasPrefix(text, "check "):
			l.Class = checkClass(l.Text)
		}
		lines = append(lines, l)
	}
	return lines
}

// diffClass needs inHunk, since an added line can look like a file's heading.
func diffClass(text string, inHunk bool) string {
	switch {
	case strings.HasPrefix(text, "@@"):
		return "hunk"
	case strings.HasPrefix(text, "[NOT SHOWN"):
		return "warn"
	case !inHunk, strings.HasPrefix(text, "commit "), strings.HasPrefix(text, "diff "):
		return "meta"
	case strings.HasPrefix(text, "+"):
		return "good"
	case strings.HasPrefix(text, "-"):
		return "bad"
	default:
		return ""
	}
}

func checkClass(text string) string {
	switch strings.ToLower(text[strings.LastIndex(text, " ")+1:]) {
	case "success", "neutral", "skipped":
		return "good"
	case "failure", "error", "cancelled", "timed_out":
		return "bad"
	default:
		return "warn"
	}
}
