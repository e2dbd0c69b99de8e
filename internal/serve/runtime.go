package serve

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneRuntime suits Go's to a server, where its environment does not say otherwise.
func tuneRuntime(isProfiled bool) {
	if !isProfiled {
		runtime.MemProfileRate = 0 // nobody could ask for those samples
	}
	// A goroutine that comes back from the disk must wait for one of Go's processors, and
	// hashing holds one for milliseconds. With spare ones, the system lets it go on at once.
	const leastProcessors = 4
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < leastProcessors {
		runtime.GOMAXPROCS(leastProcessors)
	}
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
}

// headroom is the garbage that may gather between two collections, unless that is less than half of the live heap.
const headroom = 64 << 20

// paceCollector replaces Go's rule, by which the heap may double. A server that has only begun to fill its
// caches would collect many times a second by that, and a full one hold twice its caches.
func paceCollector() {
	const (
		// The runtime multiplies its least heap of 4 MiB by the percentage too.
		smallest     = 4 << 20
		leastPercent = 50
	)
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(scanned)
	var live uint64
	for _, s := range scanned {
		live += s.Value.Uint64()
	}
	debug.SetGCPercent(int(max(100*headroom/max(live, smallest), leastPercent)))
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceCollector() }, struct{}{}) // which runs after the next collection
}
