package groups

import (
	"slices"
	"sort"

	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
)

// apply applies one record, in log order. Commits follow OffsetMetadataManager.replay.
// tail is a commit's metadata, or another record's value.
func (r *replay) apply(segment *logdir.Segment, it *item, key, tail []byte) {
	if it.recordTime < 0 {
		it.recordTime = r.lastRecordTime
	}
	if r.lastRecordTime = it.recordTime; it.recordOffset < r.firstDirty {
		r.cleanedTime = max(r.cleanedTime, it.recordTime)
	}
	// The cleaner may have removed an older commit because of a transactional one, which
	// counts only from its marker on. So the state is right only from that marker.
	if it.producerID >= 0 && it.kind == commitItem && it.recordOffset < r.firstDirty {
		r.openBelowFirstDirty[it.producerID] = true
	} else if it.producerID >= 0 && it.kind != commitItem && r.openBelowFirstDirty[it.producerID] {
		delete(r.openBelowFirstDirty, it.producerID)
		r.cleanedTime = max(r.cleanedTime, it.recordTime)
	}
	if it.recordTime > r.untilTime {
		return
	}
	r.lastAppliedOffset, r.lastAppliedTime = it.recordOffset, it.recordTime
	switch it.kind {
	case commitItem, tombstoneItem:
		if s := it.slot; s != nil && s.hasCommit && it.kind == commitItem && it.producerID < 0 {
			r.storeCommit(s, &it.commitValue, it.recordTime, tail)
		} else if s = r.findOrAddSlot(it, key); s == nil {
			r.noteSkippedRecord(segment, it.recordOffset, errCommitKey)
		} else if it.kind == commitItem {
			r.applyCommit(s, it, tail)
		} else {
			r.removeCommit(s, it)
		}
	case commitMarker, abortMarker:
		r.endTransaction(it)
	default:
		if it.isTombstone {
			tail = nil
		}
		if err := r.applyRecord(segment, it, key, tail); err != nil {
			r.noteSkippedRecord(segment, it.recordOffset, err)
		}
	}
}

// findOrAddSlot gives the slot for a commit's key, or nil if the key is malformed.
func (r *replay) findOrAddSlot(it *item, key []byte) *slot {
	if s := it.slot; s != nil && !s.evicted {
		return s
	}
	if _, _, _, size := splitKey(key[2:]); size > 0 {
		return r.table.findOrAdd(key[2 : 2+size])
	}
	return nil
}

func (r *replay) storeCommit(s *slot, p *commitValue, recordTime int64, metadata []byte) {
	if r.request.History && p.offset < s.offset && (s.hasCommit || s.commitRemoved) {
		r.noteCommitChange(CommitBackwards, s, p, recordTime)
	} else if s.commitRemoved {
		r.noteCommitChange(CommitResumed, s, p, recordTime)
	}
	s.commitValue, s.hasCommit, s.commitRemoved = *p, true, false
	// The comparison saves an allocation.
	if s.metadata != string(metadata) {
		s.metadata = string(metadata)
	}
}

func (r *replay) removeCommit(s *slot, tombstone *item) {
	if r.request.History && !s.commitRemoved {
		r.noteCommitChange(CommitRemoved, s, &commitValue{recordOffset: tombstone.recordOffset, offset: -1}, tombstone.recordTime)
		s.commitRemoved = s.hasCommit
	}
	s.hasCommit, s.pending, s.metadata = false, nil, ""
}

func (r *replay) applyCommit(s *slot, it *item, text []byte) {
	// A coordinator that writes the newest version keeps a group that has only commits until
	// the group's tombstone. Older ones may write none, and drop the group with its last commit.
	if it.hasNewestVersion && !s.hasCommit {
		if name, _, _, _ := splitKey(s.key); r.groups[name] == nil {
			r.addGroup(name, Classic)
		}
	}
	outcome := txn.Committed
	if it.producerID >= 0 {
		outcome, r.sawTransactionalCommit = r.outcomeOf(it), true
	}
	switch outcome {
	case txn.Committed:
		r.storeCommit(s, &it.commitValue, it.recordTime, text)
	case txn.Open:
		commit := pendingCommit{it.commitValue, string(text), it.producerID}
		if i := s.pendingIndexOf(it.producerID); i >= 0 {
			s.pending[i] = commit
			return
		}
		s.pending, r.pendingByProducer[it.producerID] = append(s.pending, commit), append(r.pendingByProducer[it.producerID], s)
	}
}

// replacesStored reports whether the commit takes the stored one's place. The later record does, even if its
// transaction ended first.
func (c *pendingCommit) replacesStored(s *slot) bool {
	return !s.hasCommit || c.recordOffset > s.recordOffset
}

// pendingIndexOf is the place in pending of a producer's commit, or -1.
func (s *slot) pendingIndexOf(producer int64) int {
	return slices.IndexFunc(s.pending, func(c pendingCommit) bool { return c.producer == producer })
}

// outcomeOf is the outcome of a commit's transaction if its marker is lost, and otherwise Open: the marker is still to
// come.
func (r *replay) outcomeOf(it *item) txn.State {
	lost := r.lostMarkers[it.producerID]
	i := sort.Search(len(lost), func(i int) bool { return lost[i].LastOffset >= it.recordOffset })
	if i < len(lost) && lost[i].FirstOffset <= it.recordOffset {
		return lost[i].State
	}
	return txn.Open
}

// endTransaction follows OffsetMetadataManager.replayEndTransactionMarker.
func (r *replay) endTransaction(marker *item) {
	for _, s := range r.pendingByProducer[marker.producerID] {
		i := s.pendingIndexOf(marker.producerID)
		if i < 0 {
			continue
		}
		if commit := &s.pending[i]; marker.kind == commitMarker && commit.replacesStored(s) {
			r.storeCommit(s, &commit.commitValue, marker.recordTime, []byte(commit.metadata))
		}
		s.pending = slices.Delete(s.pending, i, i+1)
	}
	delete(r.pendingByProducer, marker.producerID)
}
