package home

import (
	"context"
	"os"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
)

// softMemory is where the collector starts to work harder. Left alone, it lets
// the heap grow to twice what a large request needs.
const softMemory = 256 << 20

// boundGarbage keeps the soft limit above what is in use, so that a home that
// needs more does not spend its time collecting. GOMEMLIMIT overrides it.
func boundGarbage(context.Context) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	inUse := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	runtimemetrics.Read(inUse)
	limit := max(softMemory, int64(inUse[0].Value.Uint64()+inUse[1].Value.Uint64())*5/4)
	if debug.SetMemoryLimit(-1) != limit {
		debug.SetMemoryLimit(limit)
	}
}
