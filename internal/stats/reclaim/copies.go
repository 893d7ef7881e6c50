package reclaim

import (
	"errors"
	"iter"
	"path/filepath"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/locate"
	"kseg/internal/logdir"
	"kseg/internal/store"
)

// keptInAny reports whether logs can be removed without losing a record, and in which copy their batches are. It
// compares the batches themselves, since offsets and topic ids do not show damage or compaction. Damage in logs may
// hide records, unless junk says that a log without any valid batch has none.
func keptInAny(logs []*logdir.Segment, copies []*logdir.Partition, junk bool) (safe bool, keptIn string, err error) {
	copies = slices.DeleteFunc(slices.Clone(copies), func(p *logdir.Partition) bool { return !countsAsCopy(p, logs) })
	// The first round, with no copy, finds out whether there is any batch.
	for _, other := range append([]*logdir.Partition{nil}, copies...) {
		safe = true
		for i := 0; safe && i < len(logs); i++ {
			if safe, err = isKeptIn(logs[i], other, junk); err != nil {
				return false, "", err
			}
		}
		if safe && other != nil {
			return true, other.Dir, nil
		}
		if safe {
			return true, "", nil
		}
	}
	return false, "", nil
}

// countsAsCopy reports whether a copy is a whole partition that a broker serves, and not a link to the logs themselves.
func countsAsCopy(p *logdir.Partition, logs []*logdir.Segment) bool {
	if p.RequestedFile != nil || dirNameOf(p).State != "" {
		return false
	}
	for _, log := range logs {
		if twin := p.SegmentWithBase(log.Offset); twin != nil && store.RealPath(twin.Path) == store.RealPath(log.Path) {
			return false
		}
	}
	return true
}

func dirNameOf(p *logdir.Partition) format.DirName {
	name, _ := format.ParseDirName(filepath.Base(store.Absolute(p.Dir)))
	return name
}

// isKeptIn reports whether other, which may be nil, has each batch of a log. If the log is damaged it reports false,
// unless junk is set and the log has no valid batch.
func isKeptIn(log *logdir.Segment, other *logdir.Partition, junk bool) (bool, error) {
	var next func() (*decode.Piece, error, bool)
	damaged := false
	for piece, err := range log.Pieces(0) {
		switch {
		case errors.Is(err, decode.ErrNotLog), errors.Is(err, decode.ErrText):
			return junk, nil
		case logdir.IsAbsent(err):
			return false, nil
		case err != nil:
			return false, logdir.InputError(log.Path, err)
		case !piece.Sound():
			damaged = damaged || piece.Kind != decode.Padding
			if piece.Kind == decode.Batch || piece.Kind == decode.Unreadable {
				return false, nil
			}
			continue
		case other == nil:
			return false, nil
		case next == nil:
			var stop func()
			next, stop = iter.Pull2(locate.Seeker{Options: other.Files.Options}.BatchesFrom(other, piece.LastOffset))
			defer stop()
		}
		twin, unread, found := next()
		for found && unread == nil && twin.LastOffset < piece.LastOffset {
			twin, unread, found = next()
		}
		// A copy that cannot be read does not count.
		if !found || unread != nil || twin.BaseOffset != piece.BaseOffset || twin.Size != piece.Size || twin.CRC != piece.CRC {
			return false, nil
		}
	}
	return !damaged || junk && next == nil, nil
}
