package repair

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/internal/store/overlay"
	"kseg/internal/verify"
)

// maxDecompressedBytes bounds a compressed log that is put back, since that is held in memory.
const maxDecompressedBytes = 16 << 20

func pathKey(path string) string { return filepath.Clean(path) }

func samePath(a, b string) bool { return store.Absolute(a) == store.Absolute(b) }

func (p *planner) recordChange(path, reason string) {
	p.changeCount++
	p.changeReasons[pathKey(path)] = reason
}

// markStale makes the findings about a path and its directory wait for the next round.
func (p *planner) markStale(path string) {
	p.stalePaths[pathKey(path)], p.stalePaths[pathKey(store.Parent(path))] = true, true
}

// remove takes a path out of the overlay, if it is there. The plan sets it aside.
func (p *planner) remove(path, reason string) {
	if path != "" && p.files.Exists(path) {
		p.overlay.Remove(path)
		p.recordChange(path, reason)
	}
}

// moveAside is like remove, and also makes the other findings about the path and its directory wait for the next round.
func (p *planner) moveAside(path, reason string) {
	p.remove(path, reason)
	p.markStale(path)
}

// writeFile writes a small file, unless it is there already.
func (p *planner) writeFile(path string, data []byte, reason string) {
	if info, err := p.files.Stat(path); err == nil && info.Size() == int64(len(data)) {
		if old, err := p.files.ReadFile(path); err == nil && bytes.Equal(old, data) {
			return
		}
	}
	p.writeContent(path, contentOf(data, p.startedAt), reason)
}

func (p *planner) writeContent(path string, content *overlay.Content, reason string) {
	p.overlay.Write(path, content)
	p.recordChange(path, reason)
}

func (p *planner) rename(from, to, reason string) {
	if p.files.Exists(from) {
		p.overlay.Rename(from, to)
		p.recordChange(to, reason)
		p.markStale(from)
		p.markStale(to)
	}
}

// renameLog gives a log the name that a broker loads, and takes along the indexes that were named like it.
func (p *planner) renameLog(f fault, to string) error {
	if !p.files.Exists(f.File) {
		return nil
	}
	if existing, err := p.files.Stat(to); err == nil && existing.Size() > 0 {
		p.addBlocker(f.Finding, finding.TwoLogs)
		return nil
	}
	if compressed, err := p.renameIfCompressed(f.Finding, f.File, to); err != nil {
		return err
	} else if !compressed {
		p.rename(f.File, to, f.Message)
	}
	name, dir := filepath.Base(f.File), store.Parent(f.File)
	for _, kind := range logdir.IndexKinds {
		own := strings.Replace(name, format.LogFile.Extension(), kind.Extension(), 1)
		if own != name && !strings.HasSuffix(own, ".gz") {
			p.rename(store.Join(dir, own), strings.TrimSuffix(to, format.LogFile.Extension())+kind.Extension(), f.Message)
		}
	}
	return nil
}

// otherCopy is the same partition in another of the node's log directories, if it has that topic id.
func (p *planner) otherCopy(report *verify.Report, topicID string) *verify.Report {
	for _, other := range p.result.Reports {
		if q := other.Partition; q != nil && other != report && q.LogDir != nil && q.Name() == report.Partition.Name() && !p.stalePaths[pathKey(q.Dir)] {
			if id, _ := q.TopicID(); id == topicID && id != "" {
				return other
			}
		}
	}
	return nil
}

// keepOneCopy sets aside one of a partition's two copies, if the other has all that it has.
func (p *planner) keepOneCopy(f fault) {
	if f.report == nil {
		p.blockers = append(p.blockers, f.Finding)
		return
	}
	id, _ := f.report.Partition.TopicID()
	dropped, kept := f.report, p.otherCopy(f.report, id)
	if kept != nil && hasAllRecordsOf(dropped, kept) && (!hasAllRecordsOf(kept, dropped) || !kept.Partition.HasPlainName()) {
		dropped, kept = kept, dropped
	}
	if kept == nil || !hasAllRecordsOf(kept, dropped) {
		f.Message += " Each may have records that the other lacks."
		p.addBlocker(f.Finding, finding.TwoLogs)
		p.stalePaths[pathKey(f.Target)] = true
		return
	}
	p.moveAside(dropped.Partition.Dir, "The partition is in "+kept.Partition.Dir+" too, with every offset that this copy has.")
}

// hasAllRecordsOf reports whether one copy of a partition has the records of another.
func hasAllRecordsOf(one, other *verify.Report) bool {
	return other.Empty() || cluster.Covers(one.Partition, other.Partition) && (!hasLogFault(one) || hasLogFault(other) && one.Records >= other.Records)
}

func hasLogFault(report *verify.Report) bool {
	return slices.ContainsFunc(report.Findings, finding.Finding.IsLogFault)
}

// renameIfCompressed replaces a compressed log, which a broker could not read, with a decompressed one at to. It adds a
// blocker if that fails.
func (p *planner) renameIfCompressed(f finding.Finding, from, to string) (compressed bool, err error) {
	log, err := p.logIgnoringName(from).Open()
	if err != nil {
		return false, logdir.InputError(from, err)
	}
	defer log.Close()
	if log.Stream == nil {
		return false, nil
	}
	data, err := io.ReadAll(io.LimitReader(log.Stream, maxDecompressedBytes+1))
	if err != nil || len(data) > maxDecompressedBytes {
		p.addBlocker(f, finding.Compressed)
		return true, p.ctx.Err()
	}
	p.moveAside(from, f.Message)
	p.writeFile(to, data, f.Message+" It is decompressed.")
	return true, nil
}

func (p *planner) removeSegment(segment *logdir.Segment, reason string) {
	p.remove(segment.Path, reason)
	for _, kind := range logdir.IndexKinds {
		p.remove(segment.IndexPath(kind), reason)
	}
}
