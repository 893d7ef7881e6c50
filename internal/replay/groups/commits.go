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
		it.recordTime = r.clock
	}
	if r.clock = it.recordTime; it.record < r.firstDirty {
		r.cleanedTime = max(r.cleanedTime, it.recordTime)
	}
	// The cleaner may have removed an older commit because of a transactional one, which
	// counts only from its marker on. So the state is right only from that marker.
	if it.producer >= 0 && it.kind == commitItem && it.record < r.firstDirty {
		r.openAcrossCleaned[it.producer] = true
	} else if it.producer >= 0 && it.kind != commitItem && r.openAcrossCleaned[it.producer] {
		delete(r.openAcrossCleaned, it.producer)
		r.cleanedTime = max(r.cleanedTime, it.recordTime)
	}
	if it.recordTime > r.at {
		return
	}
	r.lastOffset, r.lastTime = it.record, it.recordTime
	switch it.kind {
	case commitItem, tombstoneItem:
		if s := it.slot; s != nil && s.present && it.kind == commitItem && it.producer < 0 {
			r.store(s, &it.commitValue, it.recordTime, tail)
		} else if s = r.slotFor(it, key); s == nil {
			r.skip(segment, it.record, errCommitKey)
		} else if it.kind == commitItem {
			r.commit(s, it, tail)
		} else {
			r.removeCommit(s, it)
		}
	case commitMarker, abortMarker:
		r.endTransaction(it)
	default:
		if it.null {
			tail = nil
		}
		if err := r.applyRecord(segment, it, key, tail); err != nil {
			r.skip(segment, it.record, err)
		}
	}
}

func (r *replay) slotFor(it *item, key []byte) *slot {
	if s := it.slot; s != nil && !s.dropped {
		return s
	}
	if _, _, _, size := splitKey(key[2:]); size > 0 {
		return r.table.findOrAdd(key[2 : 2+size])
	}
	return nil
}

func (r *replay) store(s *slot, p *commitValue, recordTime int64, metadata []byte) {
	if r.request.History && p.offset < s.offset && (s.present || s.removed) {
		r.noteCommit(CommitBackwards, s, p, recordTime)
	} else if s.removed {
		r.noteCommit(CommitResumed, s, p, recordTime)
	}
	s.commitValue, s.present, s.removed = *p, true, false
	// The comparison saves an allocation.
	if s.metadata != string(metadata) {
		s.metadata = string(metadata)
	}
}

func (r *replay) removeCommit(s *slot, tombstone *item) {
	if r.request.History && !s.removed {
		r.noteCommit(CommitRemoved, s, &commitValue{record: tombstone.record, offset: -1}, tombstone.recordTime)
		s.removed = s.present
	}
	s.present, s.pending, s.metadata = false, nil, ""
}

func (r *replay) commit(s *slot, it *item, text []byte) {
	// A coordinator that writes the newest version keeps a group that has only commits until
	// the group's tombstone. Older ones may write none, and drop the group with its last commit.
	if it.newestVersion && !s.present {
		if name, _, _, _ := splitKey(s.key); r.groups[name] == nil {
			r.addGroup(name, Classic)
		}
	}
	outcome := txn.Committed
	if it.producer >= 0 {
		outcome, r.transactional = r.outcomeOf(it), true
	}
	switch outcome {
	case txn.Committed:
		r.store(s, &it.commitValue, it.recordTime, text)
	case txn.Open:
		commit := pendingCommit{it.commitValue, string(text), it.producer}
		if i := s.pendingOf(it.producer); i >= 0 {
			s.pending[i] = commit
			return
		}
		s.pending, r.pending[it.producer] = append(s.pending, commit), append(r.pending[it.producer], s)
	}
}

// wins reports whether the commit takes the stored one's place. The later record does, even if its transaction ended first.
func (c *pendingCommit) wins(s *slot) bool { return !s.present || c.record > s.record }

func (s *slot) pendingOf(producer int64) int {
	return slices.IndexFunc(s.pending, func(c pendingCommit) bool { return c.producer == producer })
}

// outcomeOf is Open for a transactional commit whose marker is still to come.
func (r *replay) outcomeOf(it *item) txn.State {
	lost := r.lost[it.producer]
	i := sort.Search(len(lost), func(i int) bool { return lost[i].LastOffset >= it.record })
	if i < len(lost) && lost[i].FirstOffset <= it.record {
		return lost[i].State
	}
	return txn.Open
}

// endTransaction follows OffsetMetadataManager.replayEndTransactionMarker.
func (r *replay) endTransaction(marker *item) {
	for _, s := range r.pending[marker.producer] {
		i := s.pendingOf(marker.producer)
		if i < 0 {
			continue
		}
		if commit := &s.pending[i]; marker.kind == commitMarker && commit.wins(s) {
			r.store(s, &commit.commitValue, marker.recordTime, []byte(commit.metadata))
		}
		s.pending = slices.Delete(s.pending, i, i+1)
	}
	delete(r.pending, marker.producer)
}
