package fakehub

import (
	"cmp"
	"net/http"
	"strings"
)

// workflowRun runs nothing: its jobs are check runs, which a test completes.
type workflowRun struct {
	entity
	workflow             *workflow
	suite                *checkSuite
	number, attempt      int
	branch, event, title string
	actor                *account
	artifacts            []*artifact
}

type artifact struct {
	entity
	run  *workflowRun
	name string
	zip  []byte
}

// addRun takes the body that README.md gives for POST runs.
func (c *call) addRun(w *workflow, in obj) *workflowRun {
	r := w.repo
	branch := cmp.Or(in.str("branch"), r.defaultBranch())
	head := r.commit(r.requireCommit(cmp.Or(in.str("sha"), branch)))
	run := enroll(c.Hub, "WFR", r, &workflowRun{
		workflow: w, suite: c.addSuite(r, head.oid, actionsAppID), number: len(r.runs) + 1, attempt: 1,
		branch: branch, event: cmp.Or(in.str("event"), "push"), title: head.headline(), actor: c.viewer,
	})
	run.suite.run, r.runs = run, append(r.runs, run)
	for _, job := range in.objs("jobs") {
		c.addCheckRun(run.suite, job).log = job.str("log")
	}
	for _, a := range in.objs("artifacts") {
		run.artifacts = append(run.artifacts, enroll(c.Hub, "ART", r, &artifact{run: run, name: a.str("name"), zip: zipOf(a.obj("files"))}))
	}
	return run
}

func (c *call) runURL(run *workflowRun) string {
	return c.webURL(run.repo) + "/actions/runs/" + itoa(run.id)
}
func (c *call) runAPIURL(run *workflowRun) string {
	return c.apiURL(run.repo) + "/actions/runs/" + itoa(run.id)
}

func (c *call) runJSON(run *workflowRun) obj {
	status, conclusion := run.suite.progress()
	api, repository := c.runAPIURL(run), c.repoJSON(run.repo)
	return run.common(obj{
		"name": run.workflow.name(), "path": run.workflow.path, "workflow_id": run.workflow.id(), "display_title": run.title,
		"run_number": run.number, "run_attempt": run.attempt, "run_started_at": run.created, "event": run.event,
		"status": status, "conclusion": orNil(conclusion), "head_branch": run.branch, "head_sha": run.suite.sha,
		"head_commit": run.repo.commit(run.suite.sha).simpleJSON(), "check_suite_id": run.suite.id, "actor": c.accountJSON(run.actor),
		"url": api, "html_url": c.runURL(run), "jobs_url": api + "/jobs", "logs_url": api + "/logs", "artifacts_url": api + "/artifacts",
		"cancel_url": api + "/cancel", "rerun_url": api + "/rerun", "check_suite_url": c.apiURL(run.repo) + "/check-suites/" + itoa(run.suite.id),
		"workflow_url": c.apiURL(run.repo) + "/actions/workflows/" + itoa(run.workflow.id()),
		"repository":   repository, "head_repository": repository, "pull_requests": []obj{},
	})
}

const stepName = "Run"

func (c *call) jobJSON(k *checkRun) obj {
	job := c.checkRunJSON(k)
	step := obj{"name": stepName, "number": 1}
	for _, key := range []string{"status", "conclusion", "started_at", "completed_at"} {
		step[key] = job[key]
	}
	run := k.suite.run
	return job.with(obj{
		"run_id": run.id, "run_attempt": run.attempt, "run_url": c.runAPIURL(run), "steps": []obj{step},
		"url": c.apiURL(k.repo) + "/actions/jobs/" + itoa(k.id), "check_run_url": job["url"], "head_branch": run.branch, "workflow_name": run.workflow.name(),
		"labels": []string{}, "runner_id": nil, "runner_name": nil, "runner_group_id": nil, "runner_group_name": nil,
	})
}

func (c *call) artifactJSON(a *artifact) obj {
	api := c.apiURL(a.repo) + "/actions/artifacts/" + itoa(a.id)
	return a.common(obj{"name": a.name, "size_in_bytes": len(a.zip), "expired": false, "expires_at": nil, "url": api, "archive_download_url": api + "/zip"})
}

func (run *workflowRun) logs() []byte {
	files := obj{}
	for n, k := range run.suite.checkRuns() {
		files[itoa(n)+"_"+k.name+".txt"], files[k.name+"/1_"+stepName+".txt"] = k.log, k.log
	}
	return zipOf(files)
}

func (c *call) listRuns() any {
	runs := where(reversed(c.repo.runs), func(run *workflowRun) bool {
		status, conclusion := run.suite.progress()
		return (!c.params.has("workflow_id") || c.pathWorkflow().path == run.workflow.path) &&
			c.wants("branch", run.branch) && c.wants("event", run.event) && c.wants("head_sha", run.suite.sha) &&
			c.wants("actor", run.actor.login) && (c.wants("status", status) || c.wants("status", conclusion))
	})
	return counted{key: "workflow_runs", items: each(runs, c.runJSON)}
}

func (c *call) pathRun() *workflowRun { return withID(c.repo.runs, c.params.num("run_id")) }

func (c *call) pathJob() *checkRun {
	k := withID(c.repo.checkRuns, c.params.num("job_id"))
	need(k.suite.run)
	return k
}

func (c *call) rerun(run *workflowRun, jobs ...*checkRun) any {
	run.attempt++
	c.rerequest(jobs...)
	return obj{}
}

func (run *workflowRun) jobsIn(state string) []*checkRun {
	return where(run.suite.checkRuns(), func(k *checkRun) bool { return k.state() == state })
}

func (c *call) cancelRun() any {
	pending := c.pathRun().jobsIn("pending")
	if len(pending) == 0 {
		panic(refusal(http.StatusConflict, "Cannot cancel a workflow run that is completed."))
	}
	for _, k := range pending {
		c.editCheckRun(k, obj{"conclusion": "cancelled"})
	}
	return c.answer(http.StatusAccepted, obj{})
}

// reviewDeployments lets the jobs that wait for an environment go on, or fails them.
func (c *call) reviewDeployments(run *workflowRun, approved bool) {
	for _, k := range where(run.suite.checkRuns(), func(k *checkRun) bool { return k.status == "waiting" }) {
		c.editCheckRun(k, choose(approved, obj{"status": "queued"}, obj{"conclusion": "failure"}))
	}
}

func init() {
	review := func(approved bool) func(*call, obj) obj {
		return func(c *call, in obj) obj {
			c.reviewDeployments(writable[*workflowRun](c, in.str("workflowRunId"), "deployments"), approved)
			return obj{"deployments": []obj{}}
		}
	}
	mutate(mutations{"approveDeployments": review(true), "rejectDeployments": review(false)})
	get := func(c *call) any { return c.runJSON(c.pathRun()) }
	jobs := func(c *call) any { return counted{key: "jobs", items: each(c.pathRun().suite.checkRuns(), c.jobJSON)} }
	logs := func(c *call) any { return redirect(c.signedURL("logs", "logs.zip", c.pathRun().logs())) }
	all := func(c *call) []*artifact {
		return gather(c.repo.runs, func(run *workflowRun) []*artifact { return run.artifacts })
	}
	one := func(c *call) *artifact { return withID(all(c), c.params.num("artifact_id")) }
	handle(routes{
		"actions/list-workflow-runs-for-repo":        (*call).listRuns,
		"actions/list-workflow-runs":                 (*call).listRuns,
		"actions/get-workflow-run":                   get,
		"actions/get-workflow-run-attempt":           get,
		"actions/list-jobs-for-workflow-run":         jobs,
		"actions/list-jobs-for-workflow-run-attempt": jobs,
		"actions/download-workflow-run-logs":         logs,
		"actions/download-workflow-run-attempt-logs": logs,
		"actions/get-job-for-workflow-run":           func(c *call) any { return c.jobJSON(c.pathJob()) },
		"actions/download-job-logs-for-workflow-run": func(c *call) any { return redirect(c.signedURL("logs", "job.txt", []byte(c.pathJob().log))) },
		"actions/re-run-workflow":                    func(c *call) any { return c.rerun(c.pathRun(), c.pathRun().suite.checkRuns()...) },
		"actions/re-run-workflow-failed-jobs":        func(c *call) any { return c.rerun(c.pathRun(), c.pathRun().jobsIn("failure")...) },
		"actions/re-run-job-for-workflow-run":        func(c *call) any { return c.rerun(c.pathJob().suite.run, c.pathJob()) },
		"actions/cancel-workflow-run":                (*call).cancelRun,
		"actions/force-cancel-workflow-run":          (*call).cancelRun,
		"actions/approve-workflow-run": func(c *call) any {
			c.rerequest(where(c.pathRun().suite.checkRuns(), func(k *checkRun) bool { return k.conclusion == "action_required" })...)
			return obj{}
		},
		"actions/review-pending-deployments-for-run": func(c *call) any {
			c.reviewDeployments(c.pathRun(), c.in["state"] == "approved")
			return c.answer(http.StatusOK, []obj{})
		},
		"actions/delete-workflow-run": func(c *call) any {
			r, run := c.repo, c.pathRun()
			r.runs, r.suites, r.checkRuns = without(r.runs, run), without(r.suites, run.suite), without(r.checkRuns, run.suite.checkRuns()...)
			return nil
		},
		"actions/delete-workflow-run-logs": func(c *call) any {
			for _, k := range c.pathRun().suite.checkRuns() {
				k.log = ""
			}
			return nil
		},
		"actions/list-artifacts-for-repo": func(c *call) any { return counted{key: "artifacts", items: each(all(c), c.artifactJSON)} },
		"actions/list-workflow-run-artifacts": func(c *call) any {
			return counted{key: "artifacts", items: each(c.pathRun().artifacts, c.artifactJSON)}
		},
		"actions/get-artifact":      func(c *call) any { return c.artifactJSON(one(c)) },
		"actions/download-artifact": func(c *call) any { return redirect(c.signedURL("artifacts", "artifact.zip", one(c).zip)) },
		"actions/delete-artifact":   func(c *call) any { a := one(c); a.run.artifacts = without(a.run.artifacts, a); return nil },
	})
	describe(func(c *call, run *workflowRun) obj {
		return obj{
			"__typename": "WorkflowRun", "event": run.event, "runNumber": run.number, "url": c.runURL(run), "checkSuite": run.suite,
			"workflow": obj{"name": run.workflow.name(), "databaseId": run.workflow.id(), "state": strings.ToUpper(run.workflow.state())},
		}
	})
}
