package fakehub

import (
	"cmp"
	"hash/crc32"
	"net/http"
	"path"
	"regexp"
	"strings"
)

const workflowsDir = ".github/workflows/"

// workflow is a file in workflowsDir on the default branch.
type workflow struct {
	repo       *repo
	path, text string
}

var workflowName = regexp.MustCompile(`(?m)^name: *["']?([^"'\n]+)`)

func (r *repo) workflows() []*workflow {
	tip := r.resolve("")
	return each(r.listTree(tip, "--", workflowsDir), func(e treeEntry) *workflow {
		text, _ := r.file(tip, e.path)
		return &workflow{r, e.path, text}
	})
}

// workflow finds one by ID or file name, or fails with 404.
func (r *repo) workflow(key string) *workflow {
	return need(find(r.workflows(), func(w *workflow) bool { return itoa(w.id()) == key || path.Base(w.path) == key }))
}

func (w *workflow) id() int64 { return int64(crc32.ChecksumIEEE([]byte(w.repo.nodeID+w.path)) >> 8) }

func (w *workflow) name() string {
	if match := workflowName.FindStringSubmatch(w.text); match != nil {
		return match[1]
	}
	return w.path
}

func (w *workflow) state() string { return cmp.Or(w.repo.workflowStates[w.path], "active") }

func (c *call) workflowJSON(w *workflow) obj {
	return obj{
		"id": w.id(), "name": w.name(), "path": w.path, "state": w.state(), "node_id": gitNodeID("W", w.repo, w.path),
		"created_at": w.repo.created, "updated_at": w.repo.created, "badge_url": c.webURL(w.repo) + "/actions/workflows/" + path.Base(w.path) + "/badge.svg",
		"url": c.apiURL(w.repo) + "/actions/workflows/" + itoa(w.id()), "html_url": c.webURL(w.repo) + "/blob/" + w.repo.defaultBranch() + "/" + w.path,
	}
}

func (c *call) pathWorkflow() *workflow { return c.repo.workflow(c.params.str("workflow_id")) }

func init() {
	setState := func(state string) handler {
		return func(c *call) any { c.repo.workflowStates[c.pathWorkflow().path] = state; return nil }
	}
	handle(routes{
		"actions/list-repo-workflows": func(c *call) any { return counted{key: "workflows", items: each(c.repo.workflows(), c.workflowJSON)} },
		"actions/get-workflow":        func(c *call) any { return c.workflowJSON(c.pathWorkflow()) },
		"actions/enable-workflow":     setState("active"),
		"actions/disable-workflow":    setState("disabled_manually"),
		"repos/create-dispatch-event": func(*call) any { return nil },
		"actions/create-workflow-dispatch": func(c *call) any {
			w := c.pathWorkflow()
			if w.state() != "active" || !strings.Contains(w.text, "workflow_dispatch") {
				panic(unprocessable("Workflow is disabled or does not have 'workflow_dispatch' trigger"))
			}
			run := c.addRun(w, obj{"branch": strings.TrimPrefix(c.in.str("ref"), heads), "event": "workflow_dispatch", "jobs": obj{"name": "ci"}})
			if !c.in.flag("return_run_details") {
				return nil
			}
			return c.answer(http.StatusOK, obj{"workflow_run_id": run.id, "run_url": c.runAPIURL(run), "html_url": c.runURL(run)})
		},
	})
}
