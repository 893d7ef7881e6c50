package query

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"
	"time"

	"kseg/internal/logdir"
	"kseg/internal/store"
)

// minPause and maxPause bound the time between two polls of the files. After a poll that finds nothing, the pause is
// pauseFactor times as long as that poll took, so that thousands of idle partitions take as little CPU as one. Unlike
// inotify, polling also works on NFS.
const (
	minPause, maxPause = 100 * time.Millisecond, 5 * time.Second
	pauseFactor        = 200
	// settleTime covers file systems whose modification times are coarse: a later write may not change the time.
	settleTime = 2 * time.Second
)

var errCannotGrow = errors.New("--follow needs a partition directory on a disk: an archive, a bucket, an index or a pipe does not grow")

// runFollow is Run with Follow. It ends with ctx, at the limit, or when no partition can have another row.
func (d *Dump) runFollow(ctx context.Context, groups iter.Seq[[]*logdir.Partition]) (printedAny bool, err error) {
	out := &limiter{Reporter: d.Reporter, sink: d.Sink, rowsLeft: d.Limit}
	var partitions []*logdir.Partition
	var cursors []*cursor
	d.cursors = map[*logdir.Partition]*cursor{}
	for _, p := range slices.Concat(slices.Collect(groups)...) {
		if !canGrow(p) {
			return false, logdir.InputError(p.Path(), errCannotGrow)
		}
		c := d.newCursor(p, out)
		partitions, cursors, d.cursors[c.partition] = append(partitions, c.partition), append(cursors, c), c
	}
	if d.Tail >= 0 {
		if out.printedAny, err = d.runTail(ctx, slices.Values([][]*logdir.Partition{partitions})); err != nil {
			return false, err
		}
	}
	for {
		started, progressed := time.Now(), false
		for _, c := range cursors {
			before := c.nextOffset
			if err := c.poll(ctx); errors.Is(err, errLimitReached) {
				return true, nil
			} else if err != nil {
				return true, err
			}
			progressed = progressed || c.nextOffset != before
		}
		if cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c.partitionRemoved || c.nextOffset > d.Offsets.To }); len(cursors) == 0 {
			return out.printedAny, nil
		}
		d.printRemarks()
		pause := minPause
		if !progressed {
			pause = min(max(minPause, pauseFactor*time.Since(started)), maxPause)
		}
		select {
		case <-ctx.Done():
			return true, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func canGrow(p *logdir.Partition) bool {
	info, err := p.Files.Stat(p.Dir)
	// Only the local disk's files have an identity.
	return err == nil && os.SameFile(info, info) && p.Remote == nil && holdsLogs(p) && p.Segments[0].Rereadable()
}

// endTailAtCursor makes the pass of --tail end where --follow will continue.
func (d *Dump) endTailAtCursor(logPass *dumpPass, p *logdir.Partition) {
	if c := d.cursors[p]; c != nil {
		logPass.offsets.To = min(logPass.offsets.To, c.nextOffset-1)
		if next := max(d.Offsets.From, logPass.offsets.To+1); next < c.nextOffset {
			c.nextOffset, c.history = next, history{}
		}
	}
}

// watchedFile is a file or a directory as it was last seen.
type watchedFile struct {
	info fs.FileInfo
	// since is when it was first seen in this state, and settled says that it was seen again settleTime later.
	since   time.Time
	settled bool
}

// pollChanged polls the file, and reports whether there may have been a write since the last poll.
func (w *watchedFile) pollChanged(files *logdir.Files, path string) (bool, error) {
	info, err := files.Stat(path)
	switch {
	case err != nil || w.info == nil || !store.Unchanged(w.info, info):
		*w = watchedFile{info: info, since: time.Now()}
		return true, err
	case w.settled || time.Since(w.since) < settleTime:
		return false, nil
	}
	w.settled = true
	return true, nil
}

// poll reads what is new in the partition.
func (c *cursor) poll(ctx context.Context) error {
	for {
		files := c.partition.Files
		listingChanged, err := c.watchedDir.pollChanged(files, c.partition.Dir)
		if errors.Is(err, fs.ErrNotExist) {
			c.partitionRemoved = true
			c.dump.Sink.Notice(fmt.Sprintf("%s: the directory is gone, with its topic or to another disk; it was read below offset %d", c.partition.Dir, c.nextOffset))
			return nil
		}
		if err != nil {
			return logdir.InputError(c.partition.Dir, err)
		}
		if listingChanged && !c.listAgain() {
			c.watchedDir = watchedFile{}
			if _, err := files.List(c.partition.Dir); err != nil && !logdir.IsAbsent(err) {
				return logdir.InputError(c.partition.Dir, err)
			}
			return nil
		}
		// A log that cannot be seen counts as changed, and reading it reports why.
		if logChanged, _ := c.watchedLog.pollChanged(files, c.partition.Segments[len(c.partition.Segments)-1].Path); !logChanged && !listingChanged {
			return nil
		}
		if err := c.read(ctx); !errors.Is(err, errListAgain) {
			return err
		}
		c.watchedDir = watchedFile{}
	}
}
