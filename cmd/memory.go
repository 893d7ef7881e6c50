package cmd

import (
	"os"
	"runtime/debug"
	"sync"
)

// How far the heap may grow between collections, in percent of what is in use.
const (
	usualGCPercent = 100
	// bucketGCPercent keeps the blocks that are read ahead from doubling the heap. They
	// hold no pointers, so a collection costs little.
	bucketGCPercent = 35
	// inventoryGCPercent keeps 200,000 replicas at about 500 MiB.
	inventoryGCPercent = 25
)

// gcTuner sets the process's garbage collector, unless GOGC does. A nil one does nothing.
type gcTuner struct {
	mutex     sync.Mutex
	gcPercent int
}

func newGCTuner() *gcTuner {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	return &gcTuner{gcPercent: usualGCPercent}
}

func (h *gcTuner) lowerGCPercent(percent int) {
	if h == nil {
		return
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if percent < h.gcPercent {
		h.gcPercent = percent
		debug.SetGCPercent(percent)
	}
}
