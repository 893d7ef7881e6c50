package cmd

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// How far the heap may grow between collections, in percent of what is in use.
const (
	// roomAtFirst doubles the heap of the first collection, half of which the libraries
	// fill as they start. So a look-up ends without any.
	roomAtFirst = 200
	usualRoom   = 100
	// roomForBuckets keeps the blocks that are read ahead from doubling the heap. They
	// hold no pointers, so a collection costs little.
	roomForBuckets = 35
)

// heap sets the process's garbage collector, unless GOGC does. A nil one does nothing.
type heap struct {
	mutex sync.Mutex
	room  int
}

func newHeap() *heap {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	h := &heap{room: roomAtFirst}
	debug.SetGCPercent(h.room)
	runtime.AddCleanup(new(*heap), h.limitRoom, usualRoom)
	return h
}

func (h *heap) limitRoom(percent int) {
	if h == nil {
		return
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if percent < h.room {
		h.room = percent
		debug.SetGCPercent(percent)
	}
}
