package groups

import (
	"slices"
	"sort"

	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
)

// apply takes one record in its turn.
func (r *replay) apply(segment *logdir.Segment, it *item, key, tail []byte) {
	if it.written < 0 {
		it.written = r.clock
	}
	if r.clock = it.written; it.record < r.cleanedUntil {
		r.cleanedTime = max(r.cleanedTime, it.written)
	}
	// A record is removed for a transactional one that counts only from its marker on.
	if it.producer >= 0 && it.kind == commitItem && it.record < r.cleanedUntil {
		r.straddling[it.producer] = true
	} else if it.producer >= 0 && it.kind != commitItem && r.straddling[it.producer] {
		delete(r.straddling, it.producer)
		r.cleanedTime = max(r.cleanedTime, it.written)
	}
	if it.written > r.at {
		return
	}
	r.lastOffset, r.lastTime = it.record, it.written
	switch it.kind {
	case commitItem, tombstoneItem:
		if s := it.slot; s != nil && s.present && it.kind == commitItem && it.producer < 0 {
			r.store(s, &it.position, it.written)
			if s.metadata != string(tail) {
				s.metadata = string(tail)
			}
		} else if s = r.slotFor(it, key); s == nil {
			r.skip(segment, it.record, errCommitKey)
		} else if it.kind == commitItem {
			r.commit(s, it, tail)
		} else {
			s.present, s.pending, s.metadata = false, nil, ""
		}
	case commitMarker, abortMarker:
		r.endTransaction(it)
	default:
		if it.null {
			tail = nil
		}
		if err := r.applyRecord(it, key, tail); err != nil {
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

func (r *replay) store(s *slot, p *position, written int64) {
	if p.offset < s.offset && s.present && r.request.History {
		r.wentBack(s, p, written)
	}
	s.position, s.present = *p, true
}

func (r *replay) commit(s *slot, it *item, text []byte) {
	// Coordinators that write this version keep a group that has only commits until
	// its tombstone. Older ones wrote none, and forgot it with its last commit.
	if it.modern && !s.present {
		if name, _, _, _ := splitKey(s.key); r.groups[name] == nil {
			r.groups[name] = newGroup(name, Classic)
		}
	}
	outcome := txn.Committed
	if it.producer >= 0 {
		outcome, r.transactional = r.outcomeOf(it), true
	}
	switch outcome {
	case txn.Committed:
		r.store(s, &it.position, it.written)
		if s.metadata != string(text) {
			s.metadata = string(text)
		}
	case txn.Open:
		commit := pendingCommit{it.position, string(text), it.producer}
		if i := s.pendingOf(it.producer); i >= 0 {
			s.pending[i] = commit
			return
		}
		s.pending, r.pending[it.producer] = append(s.pending, commit), append(r.pending[it.producer], s)
	}
}

func (s *slot) pendingOf(producer int64) int {
	for i := range s.pending {
		if s.pending[i].producer == producer {
			return i
		}
	}
	return -1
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

func (r *replay) endTransaction(marker *item) {
	for _, s := range r.pending[marker.producer] {
		i := s.pendingOf(marker.producer)
		if i < 0 {
			continue
		}
		// The later record wins, even if its transaction ended first.
		if commit := &s.pending[i]; marker.kind == commitMarker && (!s.present || commit.record > s.record) {
			r.store(s, &commit.position, marker.written)
			s.metadata = commit.metadata
		}
		s.pending = slices.Delete(s.pending, i, i+1)
	}
	delete(r.pending, marker.producer)
}
