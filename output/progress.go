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

	"kseg/output/table"
)

const (
	// progressDelay keeps the bar from flickering in a short run.
	progressDelay    = 300 * time.Millisecond
	progressInterval = 100 * time.Millisecond
)

// progress is a bar on the terminal's last line. It is cleared whenever
// results are written, since they share that terminal.
type progress struct {
	terminal  io.Writer
	width     int
	bytesRead atomic.Int64
	// Closing stop ends the goroutine that draws the bar, and stopped waits for that.
	stop    chan struct{}
	stopped sync.WaitGroup

	mutex   sync.Mutex
	visible bool
}

// StartProgress shows how far the reading of size bytes has come, if standard error is a terminal.
// hint, if set, is printed once that will take over a minute. It returns the function to call
// with the bytes read, or nil.
func (p *Printer) StartProgress(size func() int64, hint string) func(int64) {
	width, onTerminal := widthOf(p.errOut)
	if !onTerminal || os.Getenv("TERM") == "dumb" {
		return nil
	}
	bar := &progress{terminal: p.errOut, width: min(cmp.Or(width, table.DefaultWidth), table.DefaultWidth), stop: make(chan struct{})}
	p.progress = bar
	if hint != "" {
		hint = p.noticeText(hint)
	}
	bar.stopped.Go(func() { bar.run(size, hint) })
	return func(bytes int64) { bar.bytesRead.Add(bytes) }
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

func (b *progress) run(size func() int64, hint string) {
	started, total := time.Now(), int64(-1)
	for wait := progressDelay; ; wait = progressInterval {
		select {
		case <-b.stop:
			return
		case <-time.After(wait):
		}
		if total < 0 {
			total = size()
		}
		if hint != "" && takesOverAMinute(b.bytesRead.Load(), total, time.Since(started)) {
			release := b.hide()
			_, _ = io.WriteString(b.terminal, hint)
			release()
			hint = ""
		}
		b.draw(b.bytesRead.Load(), max(total, b.bytesRead.Load(), 1))
	}
}

// takesOverAMinute estimates from the rate so far. The first second is too short for an estimate.
func takesOverAMinute(done, total int64, elapsed time.Duration) bool {
	return elapsed >= time.Second && float64(total)*elapsed.Minutes() > float64(max(done, 1<<20))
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
