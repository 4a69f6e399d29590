package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
)

// No name here is resolved: every request for github.com goes to a proxy on loopback.
func TestTheHomeFollowsTheShellsProxyAndCAs(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	closed := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		rw.WriteHeader(http.StatusForbidden)
	}))
	defer closed.Close()
	w := bareWorld(t)
	ca, err := os.ReadFile(w.hub.dir + "/ca.pem")
	check(t, err)
	w.write(w.root+"/certs/ca.pem", string(ca))
	w.dir = w.clone("acme/app")
	earlier := w.with(t, "https_proxy="+closed.URL)
	earlier.exec("", homeProgram, "status").ok()
	pid := earlier.status().PID
	earlier.addKey("work", "pat", "--upstream", "").fails().says("cannot reach github.com")
	if asked.Swap(0) == 0 {
		t.Fatal("the proxy of the shell that started the home was not asked")
	}

	proxied := w.with(t, "https_proxy="+w.hub.URL)
	proxied.addKey("work", "pat", "--upstream", "").fails().says("certificate", "SSL_CERT_FILE")
	proxied.with(t, "SSL_CERT_DIR=/nowhere:../certs").addKey("work", "pat", "--upstream", "").ok()
	trusting := proxied.with(t, "SSL_CERT_FILE=../certs/ca.pem")
	a := trusting.start()

	const read = "gh api repos/acme/app --jq .name; git ls-remote origin main"
	earlier.run(read).ok().says("other proxy or CA settings", "app\n")
	if a.sh(read).ok(); asked.Load() > 0 || trusting.status().PID != pid {
		t.Error("the home changed under a live run")
	}
}
