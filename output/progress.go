package output

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"kseg/internal/logdir"
	"kseg/output/table"
)

const (
	// progressDelay spares short runs a flicker.
	progressDelay = 300 * time.Millisecond
	progressEvery = 100 * time.Millisecond
)

// progress is a bar on the terminal's last line. The library draws it; this type
// takes it away whenever results are written, which share that terminal.
type progress struct {
	terminal io.Writer
	width    int
	done     atomic.Int64
	stop     chan struct{}
	stopped  sync.WaitGroup

	mutex sync.Mutex
	shown bool
}

// StartProgress shows how far the reading of partitions has come, if standard
// error is a terminal. passes is how often their bytes will be read. It returns
// the function to tell of bytes read, or nil.
func (p *Printer) StartProgress(partitions []*logdir.Partition, passes int64) func(int64) {
	width, onTerminal := widthOf(p.errOut)
	if !onTerminal || os.Getenv("TERM") == "dumb" {
		return nil
	}
	bar := &progress{terminal: p.errOut, width: table.DefaultWidth, stop: make(chan struct{})}
	if width > 0 {
		bar.width = min(width, table.DefaultWidth)
	}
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
	room := max(b.width-labelRoom, 4)
	var bar bytes.Buffer
	// Drawing into memory cannot fail, and a terminal that does is not the result.
	_ = mpb.BarStyle().Build().Fill(&bar, decor.Statistics{AvailableWidth: room, RequestedWidth: room, Total: total, Current: done})
	b.mutex.Lock()
	defer b.mutex.Unlock()
	_, _ = fmt.Fprintf(b.terminal, "\r%s%-*s", bar.String(), labelRoom-1, label)
	b.shown = true
}

// hide clears the bar, and keeps it away until the function that it returns is called.
func (b *progress) hide() (release func()) {
	if b == nil {
		return func() {}
	}
	b.mutex.Lock()
	if b.shown {
		_, _ = io.WriteString(b.terminal, "\r"+strings.Repeat(" ", b.width-1)+"\r")
		b.shown = false
	}
	return b.mutex.Unlock
}
