package output

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"kseg/internal/logdir"
	"kseg/output/table"
)

const (
	// progressDelay keeps the bar from flickering in a short run.
	progressDelay = 300 * time.Millisecond
	progressEvery = 100 * time.Millisecond
)

// progress is a bar on the terminal's last line. It is cleared whenever
// results are written, since they share that terminal.
type progress struct {
	terminal io.Writer
	width    int
	done     atomic.Int64
	stop     chan struct{}
	stopped  sync.WaitGroup

	mutex   sync.Mutex
	visible bool
}

// StartProgress shows how far the reading of partitions has come, if standard
// error is a terminal. passes is how often their bytes will be read. It returns
// the function to call with the bytes read, or nil.
func (p *Printer) StartProgress(partitions []*logdir.Partition, passes int64) func(int64) {
	width, onTerminal := widthOf(p.errOut)
	if !onTerminal || os.Getenv("TERM") == "dumb" {
		return nil
	}
	bar := &progress{terminal: p.errOut, width: min(cmp.Or(width, table.DefaultWidth), table.DefaultWidth), stop: make(chan struct{})}
	p.progress = bar
	bar.stopped.Go(func() { bar.run(partitions, passes) })
	return func(bytes int64) { bar.done.Add(bytes) }
}

// StopProgress removes the bar, if there is one.
func (p *Printer) StopProgress() {
	if p.progress != nil {
		close(p.progress.stop)
		p.progress.stopped.Wait()
		p.progress.hide()()
		p.progress = nil
	}
}

func (b *progress) run(partitions []*logdir.Partition, passes int64) {
	total := int64(-1)
	for wait := progressDelay; ; wait = progressEvery {
		select {
		case <-b.stop:
			return
		case <-time.After(wait):
		}
		if total < 0 {
			total = passes * logdir.Size(partitions)
		}
		b.draw(b.done.Load(), max(total, b.done.Load(), 1))
	}
}

func (b *progress) draw(done, total int64) {
	label := fmt.Sprintf(" %3d%%  %s of %s", done*100/total, table.Size(done), table.Size(total))
	const labelRoom = 32
	room := max(b.width-labelRoom-len("[]"), 2)
	bar := strings.Repeat("=", int(done*int64(room)/total))
	b.mutex.Lock()
	defer b.mutex.Unlock()
	_, _ = fmt.Fprintf(b.terminal, "\r[%s%s]%-*s", bar, strings.Repeat("-", room-len(bar)), labelRoom-1, label)
	b.visible = true
}

// hide clears the bar, and keeps it away until the function that it returns is called.
func (b *progress) hide() (release func()) {
	if b == nil {
		return func() {}
	}
	b.mutex.Lock()
	if b.visible {
		_, _ = io.WriteString(b.terminal, "\r"+strings.Repeat(" ", b.width-1)+"\r")
		b.visible = false
	}
	return b.mutex.Unlock
}
