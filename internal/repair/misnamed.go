package repair

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/replay/metadata"
	"kseg/internal/store"
)

// A log or a folder that someone has copied or renamed looks like damage, or like a
// stranger. The usual remedies would give up its records, which a change of name keeps.

// scan visits a log's pieces until visit returns false, and reports whether it could read that far.
func scan(log *logdir.Reader, visit func(*decode.Piece) bool) bool {
	scanner := decode.NewScanner(&log.Log, decode.Options{})
	defer scanner.Close()
	for scanner.Next() {
		if !visit(scanner.Piece()) {
			return true
		}
	}
	return scanner.Err() == nil
}

// firstBatch finds a segment's first sound batch that is wanted. A log that cannot be read has none.
func firstBatch(segment *logdir.Segment, wanted func(*format.Header) bool) (first format.Header, found bool) {
	if log, err := segment.Open(); err == nil {
		defer log.Close()
		scan(log, func(piece *decode.Piece) bool {
			first, found = piece.Header, piece.Sound() && wanted(&piece.Header)
			return !found
		})
	}
	return first, found
}

// span is a log as it is, whatever its name says.
type span struct {
	first, last format.Header
	// sound says that it is batches and nothing else, and holds that one of them is the batch that was sought.
	sound, holds bool
}

func (p *planner) spanOf(path string, sought format.Header) (s span) {
	log, err := p.openLog(path)
	if err != nil {
		return s
	}
	defer log.Close()
	read := scan(log, func(piece *decode.Piece) bool {
		if piece.Kind == decode.Padding {
			return false
		}
		if piece.Position == 0 {
			s.first = piece.Header
		}
		s.last, s.sound, s.holds = piece.Header, piece.Sound(), s.holds || piece.Header == sought
		return s.sound
	})
	s.sound = s.sound && read
	return s
}

// cureSegmentName reports whether it has found another name, or no place, for a log that is at fault.
func (p *planner) cureSegmentName(f fault) (bool, error) {
	partition := f.report.Partition
	if at := slices.IndexFunc(partition.Unread, func(file logdir.File) bool { return file.Path == f.File }); at >= 0 {
		return true, p.renameLog(f, logPath(partition, partition.Unread[at].Offset))
	}
	at := slices.IndexFunc(partition.Segments, func(s *logdir.Segment) bool { return s.Path == f.File })
	switch {
	case at < 0 || p.moved[key(partition.Dir)]:
	case f.Code == finding.SegmentOverlap && at+1 < len(partition.Segments):
		return p.placeByContents(partition.Segments[at+1]), nil
	case f.Code == finding.OffsetBelowName && f.Position == 0:
		return p.placeByContents(partition.Segments[at]), nil
	}
	return false, nil
}

func logPath(partition *logdir.Partition, base int64) string {
	return store.Join(partition.Dir, format.SegmentFileName(base, format.LogFile))
}

// placeByContents sets a segment aside if another has its offsets, and renames it if its own are missing.
func (p *planner) placeByContents(segment *logdir.Segment) bool {
	partition, own := segment.Partition, p.spanOf(segment.Path, format.Header{})
	first := own.first.BaseOffset
	var before span
	for _, other := range slices.Backward(partition.Segments) {
		if own.sound && other != segment && other.Offset <= first {
			before = p.spanOf(other.Path, own.last)
			break
		}
	}
	info, err := p.files.Stat(segment.Path)
	switch {
	case err == nil && info.Size() == 0, own.sound && before.sound && before.holds:
		p.removeSegment(segment, "The segment has no batch that another does not, and its name gives it that one's offsets.")
		p.noteMoved(segment.Path)
	case own.sound && first != segment.Offset && partition.SegmentAt(first) == nil &&
		(before.sound && before.last.LastOffset < first || segment == partition.Segments[0] && own.first != own.last):
		p.rebase(segment, first, fmt.Sprintf("The log starts at offset %d, which is not what its name says.", first))
	default:
		return false
	}
	return true
}

// rebase gives a segment another base offset. The next look shows whether its indexes still fit.
func (p *planner) rebase(segment *logdir.Segment, base int64, reason string) {
	p.rename(segment.Path, logPath(segment.Partition, base), reason)
	for _, kind := range rebuild.IndexKinds {
		if path := rebuild.IndexPath(segment, kind); path != "" {
			p.rename(path, store.Join(segment.Partition.Dir, format.SegmentFileName(base, kind)), reason)
		}
	}
}

// cureFolderName looks into a folder that is not named as one of this node's partitions,
// and reports whether it has settled what becomes of it.
func (p *planner) cureFolderName(f fault, faults []fault) bool {
	found := p.files.Resolve([]string{f.Target}, nil)
	if p.logDir(store.Parent(f.Target)) == nil || len(found.Partitions) != 1 || found.Partitions[0].Given != nil {
		return false
	}
	folder, name := found.Partitions[0], filepath.Base(f.Target)
	text, _ := folder.TopicID()
	id, _ := metadata.ParseID(text)
	topic := p.image.TopicByID(id)
	if topic == nil || !samePath(folder.Dir, f.Target) {
		return false
	}
	var missing *fault
	for _, other := range faults {
		if other.Code != finding.PartitionMissing || other.Topic != topic.Name || p.moved[key(other.Target)] {
			continue
		}
		if regexp.MustCompile(fmt.Sprintf(`(%s-0*%d(\D|$))|-%[2]d$`, regexp.QuoteMeta(topic.Name), other.Partition)).MatchString(name) {
			to := store.Join(store.Parent(f.Target), filepath.Base(other.Target))
			p.rename(f.Target, to, fmt.Sprintf("The folder has the id of the topic %s, and is named like its missing partition %d.", topic.Name, other.Partition))
			p.noteMoved(other.Target)
			return true
		}
		missing = cmp.Or(missing, &other)
	}
	switch twin := p.originalOf(folder, text); {
	case twin != nil:
		p.remove(f.Target, "The folder is a copy of "+twin.Dir+".")
		p.noteMoved(f.Target)
	case missing != nil:
		f.Message = fmt.Sprintf("The folder has the id of the topic %s, whose partition %d is missing.", topic.Name, missing.Partition)
		p.block(f.Finding, finding.MayBeMissing)
		p.moved[key(missing.Target)] = true
	default:
		return false
	}
	return true
}

// originalOf finds the assigned partition that has a folder's topic id and first batch, or nil.
func (p *planner) originalOf(folder *logdir.Partition, topicID string) *logdir.Partition {
	opening := func(partition *logdir.Partition) (format.Header, bool) {
		if len(partition.Segments) == 0 {
			return format.Header{}, false
		}
		return firstBatch(partition.Segments[0], func(*format.Header) bool { return true })
	}
	first, found := opening(folder)
	for _, other := range p.found.Partitions {
		if found && p.topicID(other.Topic) == topicID && p.image.Partition(other.Topic, other.Number) != nil && !samePath(other.Dir, folder.Dir) {
			if batch, _ := opening(other); batch == first {
				return other
			}
		}
	}
	return nil
}
