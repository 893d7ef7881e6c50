package verify

import (
	"cmp"
	"fmt"
	"slices"

	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/replay/remote"
	"kseg/internal/sidefile"
	"kseg/internal/store/tiered"
)

// checkObjects compares a remote segment's objects with its manifest, and the manifest with their names.
func (c *bucketCheck) checkObjects(u *tiered.RemoteSegment) {
	p := c.Partition
	switch {
	case !u.Finished() && !c.mayBeFetched(u):
		c.reportUnfinished(u)
		return
	case u.ManifestErr != nil:
		c.addOnce(input.CorruptManifest(p, u).WithIf(!c.mayBeFetched(u), finding.FileIgnored))
	}
	if !c.mayBeFetched(u) {
		return
	}
	if holder := c.bucket.Plan.SegmentOf(u.Base); holder != nil && holder != u {
		c.addOnce(p.Finding(finding.UploadOverlap, u.Key(tiered.Log), "Another remote segment has these offsets too, and is read in its place.").Offsets(u.Base, max(u.Base, u.End)))
	} else if next := c.bucket.Plan.SegmentOf(u.End); holder == u && next != nil && next != u {
		c.addOnce(p.Finding(finding.UploadOverlap, u.Key(tiered.Log), "A later remote segment has these offsets too, and is read from there on.").Offsets(next.Base, u.End))
	}
	if c.remotePartition == nil && p.RequestedFile == nil && u.ID != "" {
		c.checkParts(u, u.Base, max(u.Base, u.ManifestEnd()))
	}
	if u.Manifest == nil {
		return
	}
	for _, claim := range []struct {
		part tiered.Part
		size int64
	}{{tiered.Log, u.Manifest.StoredSize}, {tiered.Indexes, u.Manifest.IndexesSize()}} {
		if size := c.objectSize(u.Object(claim.part)); size >= 0 && size != claim.size {
			message := fmt.Sprintf("The object has %d bytes, but its manifest accounts for %d.", size, claim.size)
			f := p.Finding(finding.ManifestMismatch, u.Path(claim.part), message).Offsets(u.Base, u.ManifestEnd())
			c.addOnce(f.Bytes(min(size, claim.size), max(0, size-claim.size), size).WithIf(size < claim.size, finding.ObjectShort))
		}
	}
	if d := u.Metadata(); d != nil && (d.ID != u.ID || d.Owner != c.bucket.Owner && c.bucket.TopicID != "") {
		message := fmt.Sprintf("The manifest is that of segment %q of %q, partition %d, with topic id %q.", d.ID, d.Topic, d.Partition, d.TopicID)
		c.addOnce(p.Finding(finding.ManifestMismatch, u.Path(tiered.Manifest), message).Offsets(d.Base, d.End))
	}
}

// objectSize is an object's size, or -1.
func (c *bucketCheck) objectSize(object *tiered.Object) int64 {
	if object == nil {
		return -1
	}
	size, err := c.bucket.StoredSize(object)
	if err != nil {
		c.Failures = append(c.Failures, err)
		return -1
	}
	return size
}

func (c *bucketCheck) totalSize(objects []tiered.Object) (size int64) {
	for i := range objects {
		size += max(0, c.objectSize(&objects[i]))
	}
	return size
}

func (c *bucketCheck) reportUnfinished(u *tiered.RemoteSegment) {
	use := "It was not read."
	if c.bucket.Plan.SegmentOf(u.Base) == u {
		use = "Its whole batches were read, since no other remote segment has them."
	}
	message := fmt.Sprintf("The upload was not finished, and takes %d bytes. %s", c.totalSize(u.Objects), use)
	c.addOnce(c.Partition.Finding(finding.UploadUnfinished, u.Objects[0].Path, message).Offsets(u.Base, finding.Unknown))
}

// checkParts reports the objects without which a broker cannot serve a remote segment whose copy has finished.
func (c *bucketCheck) checkParts(u *tiered.RemoteSegment, first, last int64) {
	needed := []tiered.Part{tiered.Log, tiered.Indexes, tiered.Manifest}
	if slices.ContainsFunc(u.Objects, func(o tiered.Object) bool { return o.Part >= tiered.OffsetIndex }) {
		needed = []tiered.Part{tiered.Log, tiered.OffsetIndex, tiered.TimeIndex}
	}
	for _, part := range needed {
		if !u.Has(part) {
			f := c.Partition.Finding(finding.UploadMissing, u.Key(part), "The object is gone, though its upload was finished.")
			c.addMissing(f.Offsets(first, last))
		}
	}
}

// addMissing adds a finding about a missing object, assessed by whether another file has its offsets.
func (c *bucketCheck) addMissing(f finding.Finding) {
	plan := c.bucket.Plan
	f = f.WithIf(c.isOnLocalDisk(f.FirstOffset) || plan.SegmentOf(f.FirstOffset) != nil && plan.SegmentOf(f.LastOffset) != nil, finding.StillReadable)
	if c.localCopy != nil {
		// Retention deletes the oldest segments, and may have done so since a running broker's disk was read.
		oldest := len(c.bucket.Segments) > 0 && f.LastOffset < c.bucket.Segments[0].Base
		f = f.WithIf(oldest && c.localCopy.RunningOrCrashed(), finding.BrokerRunning).WithIf(f.LastOffset < c.localCopy.Checkpointed(sidefile.LogStartOffsets), finding.BelowLogStart)
	}
	c.addOnce(f)
}

// checkMissing looks in the bucket for each segment that __remote_log_metadata lists as copied.
func (c *bucketCheck) checkMissing() {
	p := c.Partition
	var served []*remote.Segment
	if c.remotePartition != nil {
		served = c.remotePartition.ServedSegments()
	}
	segments := map[string]*tiered.RemoteSegment{}
	for _, u := range c.bucket.Segments {
		segments[u.ID] = u
	}
	for _, s := range served {
		u := segments[s.ID]
		if u == nil {
			message := fmt.Sprintf("__remote_log_metadata has segment %s, of %d bytes, as uploaded, but none of its objects is here.", s.ID, s.Size)
			c.addMissing(p.Finding(finding.UploadMissing, c.logKeyOf(s), message).Offsets(s.Base, s.End))
			continue
		}
		c.checkParts(u, s.Base, s.End)
		if d := u.Metadata(); d != nil && (d.Base != s.Base || d.End != s.End || u.Manifest.Size != s.Size) {
			message := fmt.Sprintf("The manifest has offsets %d to %d in %d bytes, but __remote_log_metadata has %d to %d in %d.",
				d.Base, d.End, u.Manifest.Size, s.Base, s.End, s.Size)
			c.addOnce(p.Finding(finding.ManifestMismatch, u.Path(tiered.Manifest), message).Offsets(s.Base, s.End))
		}
	}
	if c.localCopy != nil {
		c.checkEnds()
	}
}

func (c *bucketCheck) logKeyOf(s *remote.Segment) string {
	if len(c.bucket.Dirs) == 0 {
		return c.Partition.Dir
	}
	return tiered.LogKey(c.Partition.Dir, s.Base, s.ID)
}

// checkEnds finds what is missing before the first remote segment, and between the last and the disk.
func (c *bucketCheck) checkEnds() {
	first, last, lacks := c.localCopy.OffsetsBelowLocal()
	chosen := c.bucket.Plan.Chosen
	gaps := [][2]int64{{first, last}}
	if n := len(chosen); n > 0 && len(c.localCopy.Segments) > 0 {
		gaps = [][2]int64{{chosen[n-1].ManifestEnd() + 1, c.localCopy.Segments[0].Offset - 1}}
		if lacks {
			gaps = append(gaps, [2]int64{first, min(last, chosen[0].Base-1)})
		}
	} else if !lacks {
		return
	}
	for _, gap := range gaps {
		if gap[0] <= gap[1] && !c.reportedMissing(gap[0], gap[1]) {
			message := fmt.Sprintf("Neither a remote segment nor %s has these %d offsets of the log.", c.localCopy.Dir, gap[1]-gap[0]+1)
			c.addMissing(c.Partition.Finding(finding.UploadMissing, c.Partition.Dir, message).Offsets(gap[0], gap[1]))
		}
	}
}

// checkUnreferenced finds the objects that __remote_log_metadata no longer lists, and that still cost storage.
func (c *bucketCheck) checkUnreferenced() {
	p, segments := c.Partition, c.bucket.Segments
	if c.remoteMetadata == nil || c.bucket.TopicID == "" {
		return
	}
	if c.remotePartition == nil && !c.remoteMetadataComplete {
		size, objects := c.totalSize(c.bucket.OtherObjects), len(c.bucket.OtherObjects)
		for _, u := range segments {
			size, objects = size+c.totalSize(u.Objects), objects+len(u.Objects)
		}
		if objects > 0 && c.localCopy == nil {
			message := fmt.Sprintf("The given partitions of __remote_log_metadata say nothing of this one, which takes %d bytes in %d objects.", size, objects)
			c.addOnce(p.Finding(finding.UploadUnreferenced, p.Dir, message).With(finding.MetadataIncomplete))
		} else if objects > 0 {
			message := "The given partitions of __remote_log_metadata say nothing of this one, so its remote segments were not compared with them."
			c.addOnce(p.Finding(finding.UploadUnreferenced, p.Dir, message).With(finding.OnAnotherBroker))
		}
		return
	}
	report := func(objects []tiered.Object, why string, first, last int64) {
		for i, object := range objects {
			size := c.objectSize(&objects[i])
			f := p.Finding(finding.UploadUnreferenced, object.Path, fmt.Sprintf("%s It takes %d bytes.", why, size)).Bytes(0, size, finding.Unknown)
			c.addOnce(f.Offsets(first, last).WithIf(c.remoteMetadata.Incomplete, finding.MetadataIncomplete))
		}
	}
	const nothingRefers = "Nothing in __remote_log_metadata refers to this object."
	for _, u := range segments {
		switch s := cmp.Or(c.remotePartition, new(remote.Partition)).Segment(u.ID); {
		case s == nil && u.End < u.Base:
			report(u.Objects, nothingRefers, u.Base, finding.Unknown)
		case s == nil:
			report(u.Objects, nothingRefers, u.Base, u.End)
		case s.State == remote.DeleteFinished || c.remotePartition.Deleted:
			report(u.Objects, "__remote_log_metadata has this object as deleted.", s.Base, s.End)
		case s.State == remote.CopyStarted && u.Finished():
			c.reportUnfinished(u)
		}
	}
	report(c.bucket.OtherObjects, nothingRefers, finding.Unknown, finding.Unknown)
}

// checkManifest compares a manifest with the batches of its log.
func (s *segmentCheck) checkManifest() {
	u := input.RemoteSegmentOf(s.log.Segment)
	if u == nil || u.Metadata() == nil || u.IsCut() || s.damaged || s.unread || s.log.Size != u.Manifest.Size {
		return
	}
	d := u.Metadata()
	if d.End+1 != s.nextOffset || d.MaxTimestamp != s.times.maxTimestamp && s.times.maxTimestamp >= 0 {
		message := fmt.Sprintf("The manifest has the last offset %d and the largest timestamp %d, but the batches have %d and %d.",
			d.End, d.MaxTimestamp, s.nextOffset-1, s.times.maxTimestamp)
		s.partition.add(s.partition.Partition.Finding(finding.ManifestMismatch, u.Path(tiered.Manifest), message).Offsets(d.Base, d.End))
	}
}
