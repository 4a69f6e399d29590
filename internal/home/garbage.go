package home

import (
	"context"
	"os"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
)

// Left alone, the collector lets the heap double. For a small heap that means
// collecting all the time, and for a large one twice the memory.
const (
	minHeadroom = 24 << 20
	// softMemory is where the collector starts to work harder.
	softMemory = 256 << 20
)

// tuneCollector keeps the soft limit above what is in use, so that a home that
// needs more does not spend its time collecting. GOGC and GOMEMLIMIT override it.
func tuneCollector(context.Context) {
	samples := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	runtimemetrics.Read(samples)
	inUse := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(int(min(max(100, 100*minHeadroom/inUse), 300)))
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(softMemory, inUse*5/4))
	}
}
