package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	agentID = "spiffe://example.org/agent"
	homeID  = "spiffe://example.org/home"
	otherID = "spiffe://example.org/other"
	useBoth = "git ls-remote origin; gh api repos/acme/app"
)

// spiffeWorld is newWorld with a home that has a Workload API. Other commands have none.
func spiffeWorld(t *testing.T, homesAPI string) *world {
	w := bareWorld(t)
	w.with(t, homesAPI).exec("", homeProgram, "status").ok()
	w.addKey("work", "pat").ok()
	w.dir = w.clone("acme/app")
	return w
}

func mockSPIFFEWorld(t *testing.T) (*world, *authority) {
	t.Parallel()
	spire := newAuthority(t)
	return spiffeWorld(t, spire.endpoint(homeID, time.Hour)), spire
}

func (a *agent) spiffeID() string {
	return "spiffe://wardyn.local/run/" + a.sh("echo $WARDYN_RUN_ID").line()
}

func (a *agent) mintWith(jwt string) result {
	a.w.t.Helper()
	return a.sh(curlSocket + showSecret + mintBody + "-H 'Wardyn-Svid: " + jwt + "' http://broker" + mintPath)
}

// refusesSVIDs shows each JWT-SVID at the mint route, and expects the reason that it is filed under.
func (a *agent) refusesSVIDs(byReason map[string]string) {
	a.w.t.Helper()
	for reason, jwt := range byReason {
		a.mintWith(jwt).says("status 403", reason).neverSays("wdn_")
	}
}

func TestRunHasASPIFFEID(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "pat")
	a := w.with(t, newAuthority(t).endpoint(agentID, time.Hour)).start()
	id := a.spiffeID()
	a.sh("wardyn-broker status").says(id)
	w.do("status").says(id)
	w.do("audit --json").says(id)
	// A run that is not bound needs no Workload API, and is not given it.
	a.sh(`test -z "$SPIFFE_ENDPOINT_SOCKET"; ` + useBoth).ok()
}

func TestMountShowsTheWorkloadAPIToABoundRunOnly(t *testing.T) {
	w, spire := mockSPIFFEWorld(t)
	api := spire.endpoint(agentID, time.Hour)
	_, socket, _ := strings.Cut(api, "unix://")
	w = w.with(t, api)
	w.run("test ! -S "+socket, "--mount", filepath.Dir(socket)+":ro").ok()
	w.run(useBoth, "--mount", filepath.Dir(socket)+":ro", "--spiffe-id", agentID).ok()
}

func TestJWTSVIDIsChecked(t *testing.T) {
	w, spire := mockSPIFFEWorld(t)
	w = w.with(t, spire.endpoint(agentID, time.Hour))
	a, second := w.start("--spiffe-id", agentID, "--network", "none"), w.start("--spiffe-id", agentID, "--sandbox", "none")
	own, run := spire.signer(), a.spiffeID()

	a.mintWith("").says("status 401", "svid_required", agentID, run).neverSays("wdn_")
	a.refusesSVIDs(map[string]string{
		"is for " + otherID:                 own.jwt(otherID, time.Hour, run),
		"expected audience":                 own.jwt(agentID, time.Hour, second.spiffeID()),
		"other audiences":                   own.jwt(agentID, time.Hour, run, second.spiffeID()),
		"is for spiffe://partner.org/agent": spire.partner.jwt("spiffe://partner.org/agent", time.Hour, run),
		"no bundle found":                   newSigner().jwt("spiffe://stranger.org/agent", time.Hour, run),
		"no JWT authority":                  spire.partner.jwt(agentID, time.Hour, run),
		"token has expired":                 own.jwt(agentID, -time.Hour, run),
		"this one has expired":              own.jwt(agentID, -time.Second, run),
		"unable to parse":                   "text",
	})
	w.do("audit --json").says(`"attestation"`, "is for "+otherID)
	a.mintWith(own.jwt(agentID, time.Hour, run)).says("status 200", "wdn_")

	for _, a := range []*agent{a, second} {
		a.sh(useBoth).ok().says("refs/heads/main", "acme/app")
		a.sh("env -u SPIFFE_ENDPOINT_SOCKET git ls-remote origin").fails().says(agentID, "SPIFFE_ENDPOINT_SOCKET is not set")
	}
	a.sh("wardyn-broker run -- sh -ec '"+useBoth+"; wardyn-broker status'").ok().says("refs/heads/main", agentID)
	a.sh("wardyn-broker run --spiffe-id " + otherID + " -- true").fails().says("is bound to " + agentID)
}

func TestBoundRunSaysWhatIsMissing(t *testing.T) {
	w, spire := mockSPIFFEWorld(t)
	w.run("true", "--spiffe-id", agentID).fails().says("SPIFFE_ENDPOINT_SOCKET is not set")
	w.run("true", "--spiffe-id", "spiffe://stranger.org/agent").fails().says("no bundle for the trust domain stranger.org")
	for _, bad := range []string{"", "agent", "spiffe://example.org", "spiffe://example.org/a b"} {
		w.run("true", "--spiffe-id", bad).fails().says("is not a workload's SPIFFE ID")
	}
	w = w.with(t, spire.endpoint(otherID, time.Hour))
	w.run("gh api user", "--spiffe-id", agentID).fails().says(agentID, "no identity issued")
	w.do("stop").ok()
	w.with(t, "SPIFFE_ENDPOINT_SOCKET=").do("status").ok()
	w.run("true", "--spiffe-id", otherID).fails().says("the home cannot verify", "SPIFFE_ENDPOINT_SOCKET is not set")
}

func TestBindingCannotBeShed(t *testing.T) {
	w, spire := mockSPIFFEWorld(t)
	bea, cal := w.principal("bea"), w.principal("cal")
	bound := w.grant("--to bea --repo acme/app --spiffe-id " + agentID)
	bea.do("grant create --to cal --spiffe-id " + otherID).fails().says("is bound to " + agentID)
	w.do("grant create --to cal --can view --spiffe-id " + agentID).fails().says("--spiffe-id limits use")
	bea.grant("--to cal")
	token := bea.do("grant export --lease 1h " + bound).line()
	narrowed := w.brokerWithInput(token, "grant", "narrow", "--allow", "read").line()

	right, wrong := spire.endpoint(agentID, time.Hour), spire.endpoint(otherID, time.Hour)
	for _, holder := range []*world{bea, cal, w.signedIn(token), w.signedIn(narrowed)} {
		holder.with(t, wrong).run("git ls-remote origin").fails().says("needs a JWT-SVID for " + agentID)
		holder.with(t, right).run("git ls-remote origin").ok()
	}
}

// A delegate runs their own broker, which need not check anything.
func TestHomeItselfDemandsTheJWTSVID(t *testing.T) {
	w, spire := mockSPIFFEWorld(t)
	token := w.do("principal add bea").line()
	w.grant("--to bea --can use,view --repo acme/app --spiffe-id " + agentID)
	home := func(token, path, flags string) result {
		return w.execShowingKeys("", "sh", "-c", fmt.Sprintf("curl -sS --unix-socket %s/%s -H 'Authorization: Bearer %s' -H 'Wardyn-Run-Token: %[3]s' %s http://home%s",
			w.state, "public.sock", token, flags, path))
	}
	var run struct {
		ID, Token string
		Grants    []struct{ ID string }
	}
	home(token, "/v1/run/start", `-d '{"Deliver":true}'`).decode(&run)
	read := func(jwt string) result {
		return home(run.Token, "/v1/gate/repos/acme/app", "-H 'Wardyn-Host: api.github.com' -H 'Wardyn-Run-Svid: "+jwt+"'")
	}
	deliver := func(jwt string) result {
		return home(run.Token, "/v1/run/deliver", fmt.Sprintf(`-d '{"Grant":%q,"SVID":%q}'`, run.Grants[0].ID, jwt))
	}
	own, audience := spire.signer(), "spiffe://wardyn.local/run/"+run.ID
	good := own.jwt(agentID, time.Hour, audience)
	read(good).says("full_name")
	deliver(good).says(w.hub.PAT)

	before := len(w.hub.requests())
	for _, jwt := range []string{"", own.jwt(agentID, -time.Second, audience), own.jwt(otherID, time.Hour, audience), own.jwt(agentID, time.Hour, audience+"x")} {
		read(jwt).says("refused (attestation)")
		deliver(jwt).says("needs a valid JWT-SVID").neverSays(w.hub.PAT)
	}
	if sent := w.hub.requests()[before:]; len(sent) > 0 {
		t.Errorf("the forge was asked: %+v", sent)
	}
	if recorded := strings.Count(w.do("audit --event refused --json").ok().stdout, "needs a valid JWT-SVID"); recorded != 8 {
		t.Errorf("8 refusals were recorded as %d", recorded)
	}
}

func TestCommandOutlastsItsJWTSVID(t *testing.T) {
	w, spire := mockSPIFFEWorld(t)
	// Only the first of these brokers can get the identity itself.
	for id, want := range map[string]string{agentID: "full_name", otherID: "refused (attestation)"} {
		a := w.with(t, spire.endpoint(id, time.Hour)).start("--spiffe-id", agentID)
		var jwt, handle string
		eventually(t, "a mint within a JWT-SVID's short life", func() (minted bool) {
			jwt = spire.signer().jwt(agentID, 2*time.Second, a.spiffeID())
			_, handle, minted = strings.Cut(a.mintWith(jwt).stdout, `"token":"`)
			return minted
		})
		handle, _, _ = strings.Cut(handle, `"`)
		time.Sleep(2 * time.Second) // until it has expired
		api, _ := a.useHandle(handle)
		api.says(want)
	}
}

func TestProvisionedSandboxCanBeBound(t *testing.T) {
	w, spire := mockSPIFFEWorld(t)
	p := w.with(t, spire.endpoint(agentID, time.Hour)).provision("--spiffe-id", agentID)
	if len(p.Mounts) != 2 || !strings.Contains(p.Env["SPIFFE_ENDPOINT_SOCKET"], p.Mounts[1].Target) {
		t.Errorf("the sandbox is not shown the Workload API: %+v", p)
	}
	w.given(p).agentRun("sh", "-ec", useBoth+"; env -u SPIFFE_ENDPOINT_SOCKET gh api user").fails().says("full_name", "needs a JWT-SVID")
}

func TestHelperFetchesJWTSVIDsForRunsOnly(t *testing.T) {
	t.Parallel()
	w, api := bareWorld(t), newAuthority(t).endpoint(agentID, time.Hour)
	for audience, want := range map[string]string{"spiffe://wardyn.local/run/run_1": "password=shown", "another-service": "401"} {
		broker := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Wardyn-Svid") != "" {
				fmt.Fprint(rw, `{"token":"shown"}`)
				return
			}
			rw.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(rw, `{"code":"svid_required","spiffe_id":%q,"audience":%q}`, agentID, audience)
		}))
		w.with(t, api, "WARDYN_PROXY_URL="+broker.URL, "WARDYN_GITHUB_GRANT_ID=grant").
			exec("protocol=https\nhost=github.com\n", binDir+"/wardyn-git-helper", "get").says(want)
		broker.Close()
	}
}
