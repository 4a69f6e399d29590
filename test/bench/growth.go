package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wardyn-broker/wardyn-broker/test/neighbour"
)

// input is one kind, at a size that is large in ordinary work.
type input struct {
	name string
	size int
	// prepare returns what sends an input of that size. round differs with each call.
	prepare func(w *world, run neighbour.Target, size int) func(round int)
}

var inputs = []input{
	{"JSON body, 2 MB of text", 2e6, sending("201 ", func(size int) neighbour.Request {
		return neighbour.API("POST", "/repos/acme/app/issues", `{"title":"Long","body":"`+strings.Repeat("<p>Text</p>", size/11)+`"}`)
	})},
	{"JSON body, 10,000 objects", 10_000, sending("201 ", func(size int) neighbour.Request {
		return neighbour.API("POST", "/repos/acme/app/issues", `{"title":"Wide","labels":[`+strings.Repeat(`{"name":"bug"},`, size)+`"bug"]}`)
	})},
	{"GraphQL, 400 fields", 400, sending(`200 {"data"`, func(size int) neighbour.Request {
		return neighbour.GraphQL(`{repository(owner:"acme",name:"app"){`+lines(size, func(n int) string { return fmt.Sprintf("field%d:name ", n) })+`}}`, nil)
	})},
	{"GraphQL, 1 MB variable", 1e6, sending(`200 {"data"`, func(size int) neighbour.Request {
		return neighbour.GraphQL(`query($name:String!){repository(owner:"acme",name:"app"){label(name:$name){name}}}`, object{"name": strings.Repeat("x", size)})
	})},
	{"REST reply, 2 MB", 2000, sending("200 [", func(size int) neighbour.Request {
		return neighbour.API("GET", fmt.Sprint("/repos/acme/app/issues?per_page=", size), "")
	})},
	{"GraphQL reply, 2 MB", 2000, sending(`200 {"data"`, func(size int) neighbour.Request {
		r := neighbour.GraphQL(`{repository(owner:"acme",name:"app"){labels(first:100){nodes{name description}}}}`, nil)
		r.Header = fmt.Sprintf("User-Agent: %d\r\n", size)
		return r
	})},
	{"zipped fetch, 20,000 objects", 20_000, sending("200 0008NAK", func(size int) neighbour.Request {
		wants := lines(size, func(n int) string {
			return neighbour.Packet(fmt.Sprintf("want %.20x\n", sha256.Sum256(fmt.Append(nil, n))))
		})
		return neighbour.Fetch(neighbour.Gzip([]byte(wants + "0000" + neighbour.Packet("done\n"))))
	})},
	{"25 reads at once", 25, func(_ *world, run neighbour.Target, size int) func(int) {
		return func(int) {
			var all sync.WaitGroup
			for n := range size {
				all.Go(func() {
					expect(run, neighbour.API("GET", fmt.Sprint("/repos/acme/app/issues?per_page=10&page=", n), ""), "200 [")
				})
			}
			all.Wait()
		}
	}},
	{"10 step-up requests", 10, func(w *world, _ neighbour.Target, size int) func(int) {
		return func(int) {
			ctx, endRun := context.WithCancel(context.Background())
			defer endRun()
			run := w.rogueBroker(ctx)
			for n := range size {
				expect(run, neighbour.StepUp(n), "wardyn-broker approve")
			}
		}
	}},
	{"push, 2 MB in 200 files", 200, func(w *world, _ neighbour.Target, size int) func(int) {
		agent := w.brokered(w.folder(fmt.Sprint("push", size)), "--repo", "acme/app")
		agent.time("git clone -q https://github.com/acme/app.git . && git config core.compression 0")
		for round := range growthRounds {
			agent.time(`git checkout -qb push-%d-%d origin/main && mkdir data && head -c %[1]d0000 /dev/urandom | split -b 10000 -a 3 - data/ &&
				git add data && git commit -qm Data`, size, round)
		}
		return func(round int) { agent.time("git push -q origin push-%d-%d", size, round) }
	}},
}

const growthRounds = 3

func sending(want string, request func(size int) neighbour.Request) func(*world, neighbour.Target, int) func(int) {
	return func(_ *world, run neighbour.Target, size int) func(int) {
		r := request(size)
		return func(int) { expect(run, r, want) }
	}
}

func expect(run neighbour.Target, r neighbour.Request, want string) {
	if answer := run.Send(context.Background(), r); !strings.Contains(answer, want) {
		panic(fmt.Sprintf("%s %s: %s", r.Method, r.Path, answer))
	}
}

func lines(count int, line func(n int) string) string {
	var text strings.Builder
	for n := range count {
		text.WriteString(line(n))
	}
	return text.String()
}

// growth gives each input to a new home, at its size and at ten times that.
// Memory is the peak of the home with its children, less what it had before.
func growth(w *world) {
	w.addKey("--upstream", w.instantUpstream().URL)
	for _, in := range inputs {
		var took [2]time.Duration
		var grew [2]int64
		for i, size := range []int{in.size, 10 * in.size} {
			w.broker("stop")
			pid := w.homePID()
			ctx, endRun := context.WithCancel(context.Background())
			run := w.rogueBroker(ctx)
			expect(run, neighbour.GraphQL(`{repository(owner:"acme",name:"app"){name}}`, nil), "200 ") // loads the schema
			send := in.prepare(w, run, size)
			before, peak := neighbour.Resident(pid), neighbour.WatchMemory(pid)
			var times []time.Duration
			for round := range growthRounds {
				times = append(times, timed(func() { send(round) }))
			}
			took[i], grew[i] = percentile(times, 50), max(peak()-before, 0)
			endRun()
		}
		w.report(in.name+", and ten times that", took[0], took[1], "%.1fx the time; memory +%.1f MB, +%.1f MB", ratio(took[1], took[0]), float64(grew[0])/1e6, float64(grew[1])/1e6)
	}
}

// instantUpstream answers the inputs itself, so that it is the home's work that
// is timed. Look-ups and real git go on to fakehub.
func (w *world) instantUpstream() *httptest.Server {
	hub := httputil.NewSingleHostReverseProxy(must(url.Parse(w.hub.URL)))
	items := func(count string) string {
		n, _ := strconv.Atoi(count) // 0 for a query that is not about size
		return "[" + strings.TrimSuffix(strings.Repeat(`{"name":"bug","description":"`+strings.Repeat("x", 968)+`"},`, n), ",") + "]"
	}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		status, kind, reply := http.StatusOK, "application/json", ""
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/issues") && r.Method == http.MethodPost:
			status, reply = http.StatusCreated, "{}"
		case strings.HasSuffix(path, "/issues"):
			reply = items(r.URL.Query().Get("per_page"))
		case strings.HasSuffix(path, "/graphql") && !strings.HasPrefix(r.UserAgent(), "wardyn"):
			reply = `{"data":{"repository":{"labels":{"nodes":` + items(r.UserAgent()) + `}}}}`
		case strings.HasSuffix(path, "/git-upload-pack") && r.ContentLength > 500_000:
			kind, reply = "application/x-git-upload-pack-result", "0008NAK\n"
		default:
			hub.ServeHTTP(rw, r)
			return
		}
		must(io.Copy(io.Discard, r.Body))
		rw.Header().Set("Content-Type", kind)
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, reply) // the client checks each reply
	}))
	w.cleanups = append(w.cleanups, server.Close)
	return server
}
