package repair

import (
	"cmp"
	"slices"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/replay/remote"
)

// window is a run of segments that is rebuilt: Partition.Segments[from:until].
type window struct {
	from, until int
	// result and sink have what the rebuilding has learnt and made.
	result *rebuild.Result
	sink   *overlaySink
}

// rebuildFaultySegments rebuilds the segments at fault. If a producer snapshot may have to be made, it rebuilds them
// again from the last snapshot before them, since that needs the producers' state.
func (r *partitionRepair) rebuildFaultySegments() ([]window, error) {
	windows := r.chooseWindows(false)
	if err := r.runRebuildJobs(windows); err != nil || !r.report.HasProducerIDs || !slices.ContainsFunc(windows, r.needsEarlierProducerState) {
		return windows, err
	}
	windows = r.chooseWindows(true)
	return windows, r.runRebuildJobs(windows)
}

// chooseWindows groups the segments at fault into windows. With fromSnapshots, a window with a faulty log reaches back
// to a producer snapshot.
func (r *partitionRepair) chooseWindows(fromSnapshots bool) (windows []window) {
	segments := r.partition.Segments
	if r.readsAllSegments {
		return []window{{until: len(segments)}}
	}
	for i, segment := range segments {
		if r.faultsBySegment[segment] == nil {
			continue
		}
		from := i
		for fromSnapshots && r.logAtFault(segment) && !r.knowsProducersAt(from) {
			from--
		}
		for len(windows) > 0 && windows[len(windows)-1].until >= from {
			from, windows = min(from, windows[len(windows)-1].from), windows[:len(windows)-1]
		}
		windows = append(windows, window{from: from, until: i + 1})
	}
	return windows
}

// knowsProducersAt reports whether Segments[place] is the first, or has a producer snapshot at its base offset.
func (r *partitionRepair) knowsProducersAt(place int) bool {
	offset := r.partition.Segments[place].Offset
	return place == 0 || slices.ContainsFunc(r.partition.Snapshots, func(file logdir.File) bool { return file.Offset == offset })
}

// needsEarlierProducerState reports whether a window may have to write a producer snapshot, for a new segment or at the
// log's end, and yet does not start from one.
func (r *partitionRepair) needsEarlierProducerState(w window) bool {
	segments := r.partition.Segments
	return !r.knowsProducersAt(w.from) && slices.ContainsFunc(segments[w.from:w.until], r.logAtFault) &&
		(w.until == len(segments) || slices.ContainsFunc(w.sink.segments, rebuiltSegment.isNew))
}

// readRemoteMetadata replays the node's __remote_log_metadata as it was before the plan, once.
func (p *planner) readRemoteMetadata() (_ *remote.Metadata, err error) {
	if p.cachedRemoteLog == nil {
		p.cachedRemoteLog, err = remote.ReadFound(p.ctx, p.options.WalkOptions(), p.original)
	}
	return p.cachedRemoteLog, err
}

// bucketMayEndEarly reports whether tiered storage may lack offsets of the segments at fault at the log's start. If those
// were set aside, consumers would stop at the gap before the local log, and no follower could build its state.
func (r *partitionRepair) bucketMayEndEarly() (bool, error) {
	remoteLog, err := r.readRemoteMetadata()
	if err != nil {
		return false, err
	}
	highest, _ := remoteLog.HighestCopied(r.image.TopicID(r.partition.Topic), r.partition.Number)
	firstValid := slices.IndexFunc(r.partition.Segments, func(s *logdir.Segment) bool { return !r.logAtFault(s) })
	if firstValid < 0 {
		firstValid = len(r.partition.Segments) - 1
	}
	return highest+1 < r.partition.Segments[firstValid].Offset, nil
}

// runRebuildJobs runs a rebuild.Job for each window, and sets the window's result and sink.
func (r *partitionRepair) runRebuildJobs(windows []window) (err error) {
	job := rebuild.Job{Options: r.options.Options, Partition: r.partition, LostOffsetFaults: r.lostOffsetFaults, FillOffsetGaps: true}
	job.RecordsValid = len(r.report.Failures) == 0 && !slices.ContainsFunc(r.report.Findings, func(f finding.Finding) bool {
		return f.Has(finding.InRecords) && !f.Has(finding.BatchIntact)
	})
	if job.Tiered = rebuild.MayBeTiered(r.partition, r.image); job.Tiered && r.logAtFault(r.partition.Segments[0]) {
		if job.KeepStart, err = r.bucketMayEndEarly(); err != nil {
			return err
		}
	}
	job.Progress, job.IndexInterval = nil, r.topicSettings(r.partition.Topic).IndexIntervalBytes.Value
	for i := range windows {
		w, job := &windows[i], job
		job.From, job.Until = w.from, w.until
		w.result, err = job.Run(r.ctx, func() (rebuild.Sink, error) {
			w.sink = &overlaySink{overlay: r.overlay, needsIndexes: func(s *logdir.Segment) bool { return r.faultsBySegment[s] != nil }}
			return w.sink, nil
		})
		if err != nil || w.sink.stopErr != nil {
			return cmp.Or(err, w.sink.stopErr)
		}
	}
	return nil
}
