package repair

import (
	"cmp"
	"slices"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
)

// window is a run of segments that is read again, from one place in the partition up to another.
type window struct {
	from, until int
	outcome     *rebuild.Outcome
	collector   *collector
}

// readWindows rebuilds the segments at fault. Those before them are read only if a
// snapshot may have to be made, which needs the producers since the last one.
func (m *partitionRepair) readWindows() ([]window, error) {
	windows := m.windows(false)
	if err := m.read(windows); err != nil || !m.report.Producers || !slices.ContainsFunc(windows, m.lacksProducers) {
		return windows, err
	}
	windows = m.windows(true)
	return windows, m.read(windows)
}

func (m *partitionRepair) windows(fromSnapshots bool) (windows []window) {
	segments := m.partition.Segments
	if m.whole {
		return []window{{until: len(segments)}}
	}
	for i, segment := range segments {
		if m.bySegment[segment] == nil {
			continue
		}
		from := i
		for fromSnapshots && m.logAtFault(segment) && !m.knowsProducersAt(from) {
			from--
		}
		for len(windows) > 0 && windows[len(windows)-1].until >= from {
			from, windows = min(from, windows[len(windows)-1].from), windows[:len(windows)-1]
		}
		windows = append(windows, window{from: from, until: i + 1})
	}
	return windows
}

func (m *partitionRepair) knowsProducersAt(place int) bool {
	offset := m.partition.Segments[place].Offset
	return place == 0 || slices.ContainsFunc(m.partition.Snapshots, func(file logdir.File) bool { return file.Offset == offset })
}

// lacksProducers reports whether a window has a new segment or the log's end, either
// of which may get a snapshot, and yet does not start from one.
func (m *partitionRepair) lacksProducers(w window) bool {
	segments := m.partition.Segments
	return !m.knowsProducersAt(w.from) && slices.ContainsFunc(segments[w.from:w.until], m.logAtFault) &&
		(w.until == len(segments) || slices.ContainsFunc(w.collector.segments, built.isNew))
}

func (m *partitionRepair) read(windows []window) (err error) {
	job := rebuild.Job{Options: m.options.Options, Partition: m.partition, Gone: m.gone, FillOffsetGaps: true}
	job.Checked = len(m.report.Failures) == 0 && !slices.ContainsFunc(m.report.Findings, func(f finding.Finding) bool {
		return f.Has(finding.InRecords) && !f.Has(finding.BatchIntact)
	})
	job.Progress, job.IndexInterval = nil, m.settings(m.partition.Topic).IndexInterval.Value
	for i := range windows {
		w, job := &windows[i], job
		job.From, job.Until = w.from, w.until
		w.outcome, err = job.Run(m.ctx, func() (rebuild.Sink, error) {
			w.collector = &collector{overlay: m.overlay, wanted: func(s *logdir.Segment) bool { return m.bySegment[s] != nil }}
			return w.collector, nil
		})
		if err != nil || w.collector.fatal != nil {
			return cmp.Or(err, w.collector.fatal)
		}
	}
	return nil
}
