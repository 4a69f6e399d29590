package fakehub

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
)

// fault makes the next requests that match it fail. README.md describes its fields.
type fault struct {
	spec obj
	path *regexp.Regexp
	// skip is how many more matching requests pass, and left how many then fail.
	skip, left int64
	// seen has the requests that have failed, if each is to fail only once.
	seen map[string]bool
	// dropped is closed when the fault is, and ends its stalls.
	dropped chan struct{}
}

// faultKinds end a request. reply is what it would have been answered, if it was served.
var faultKinds = map[string]func(f *fault, c *call, reply *bufferedWriter){
	"status": func(f *fault, c *call, _ *bufferedWriter) {
		c.w.Header().Del("Content-Length")
		for name := range f.spec.obj("headers") {
			c.w.Header().Set(name, f.spec.obj("headers").str(name))
		}
		status := int(cmp.Or(f.spec.num("status"), http.StatusInternalServerError))
		if f.spec.has("reply") {
			c.send(status, jsonType, encodeJSON(f.spec["reply"]))
			return
		}
		panic(refusal(status, "%s", cmp.Or(f.spec.str("message"), http.StatusText(status))))
	},
	"reset": func(*fault, *call, *bufferedWriter) { panic(http.ErrAbortHandler) },
	"echo":  (*fault).echo,
	"stall": func(f *fault, c *call, _ *bufferedWriter) { f.stall(c) },
	"cut":   func(_ *fault, c *call, reply *bufferedWriter) { c.sendHalf(reply); panic(http.ErrAbortHandler) },
	"hang":  func(f *fault, c *call, reply *bufferedWriter) { c.sendHalf(reply); f.stall(c) },
}

func (c *call) addFault() any {
	spec := obj{"kind": "status"}.with(c.in)
	if faultKinds[spec.str("kind")] == nil {
		panic(invalid("there is no such kind of fault"))
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(cmp.Or(spec.str("path"), "*")), `\*`, ".*")
	c.faults = append(c.faults, &fault{
		spec: spec, path: regexp.MustCompile("^" + pattern + "$"), skip: spec.num("skip"), left: cmp.Or(spec.num("count"), 1),
		seen: map[string]bool{}, dropped: make(chan struct{}),
	})
	return nil
}

func (c *call) dropFaults() any {
	for _, f := range c.faults {
		close(f.dropped)
	}
	c.faults = nil
	return nil
}

// nextFault uses up the fault that this request meets, or returns nil.
func (c *call) nextFault() *fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.faults) == 0 || strings.HasPrefix(c.r.URL.Path, controlPath) {
		return nil
	}
	request := c.r.Method + " " + c.r.URL.String() + " " + string(c.body)
	f := find(c.faults, func(f *fault) bool { return f.left > 0 && f.matches(c) && !f.seen[request] })
	if f == nil {
		return nil
	}
	if f.skip--; f.skip >= 0 {
		return nil
	}
	f.left, f.seen[request] = f.left-1, f.spec.flag("each_once")
	return f
}

func (f *fault) matches(c *call) bool {
	body := string(c.body)
	return cmp.Or(f.spec.str("method"), c.r.Method) == c.r.Method && strings.Contains(body, f.spec.str("body_contains")) &&
		(!f.spec.has("body_lacks") || !strings.Contains(body, f.spec.str("body_lacks"))) &&
		(f.path.MatchString(c.path) || f.path.MatchString(c.r.URL.EscapedPath()))
}

// strike fails a request, which it may first have served.
func (f *fault) strike(c *call, log *loggedWriter, serve func()) {
	kind, reply := f.spec.str("kind"), &bufferedWriter{ResponseWriter: c.w, status: http.StatusOK}
	if log.entry["fault"] = kind; f.spec.flag("served") || kind == "cut" || kind == "hang" {
		c.w = reply
		if failed := attempt(serve); failed != nil {
			c.sendFailure(failed)
		}
		c.w = log
	}
	if kind == "reset" || kind == "stall" {
		log.record(0)
	}
	faultKinds[kind](f, c, reply)
}

func (f *fault) stall(c *call) {
	select {
	case <-c.r.Context().Done():
	case <-f.dropped:
	case <-c.closing:
	}
	panic(http.ErrAbortHandler)
}

func (c *call) sendHalf(reply *bufferedWriter) {
	c.w.WriteHeader(reply.status)
	_, _ = c.w.Write(reply.body.Bytes()[:reply.body.Len()/2])
	_ = http.NewResponseController(c.w).Flush()
}
