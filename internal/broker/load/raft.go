package load

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kseg/format"
	"kseg/index"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/store"
	"kseg/internal/walk"
)

// metadataTopicID is the id that Kafka reserves for the metadata log.
const metadataTopicID = "AAAAAAAAAAAAAAAAAAAAAQ"

// raftLog is Kafka's KafkaRaftLog, and the replay of it into an image.
type raftLog struct {
	*loader
	// snapshotPath is the newest snapshot, if any, and snapshotEnd the offset after it.
	snapshotPath string
	snapshotEnd  int64
	// incomplete says that the image lacks records, though nothing fails for it.
	incomplete bool
	replayed   *metadata.Loader
}

// loadMetadata opens the metadata log, which the broker recovers in full at every start.
func (n *node) loadMetadata() {
	d := n.metadataDisk()
	if d == nil {
		if len(n.disks) == 1 {
			n.checkBootstrap(n.disks[0])
		}
		return
	}
	n.checkBootstrap(d)
	p, survey := n.folder(d, metadataFolder)
	if p == nil {
		return
	}
	r := &raftLog{loader: n.newLoader(p, survey, conditions{indexInterval: index.DefaultIntervalBytes}), replayed: metadata.NewLoader()}
	quorum, err := readQuorumState(p)
	n.settle(p, err, inMetadataLog)
	opened := n.settle(p, r.open(), inMetadataLog) && n.settle(p, r.replay(), inMetadataLog)
	n.SoleVoter, n.metadataEnd = n.votesAlone(quorum, r.replayed), r.end
	if !opened {
		return
	}
	n.Consequences = append(n.Consequences, r.remarks...)
	// What the snapshot holds is not lost with the log.
	r.logStart = r.snapshotEnd
	n.metadataDamaged = n.countLosses(r.loader, inMetadataLog) || r.incomplete || survey == nil || survey.End > r.end || r.damaged()
	if n.SoleVoter || !n.metadataDamaged {
		n.Image = r.replayed.Image
		n.checkNodeID()
	}
}

func inMetadataLog(f finding.Finding) finding.Finding { return f.Given(finding.InMetadataLog) }

// damaged reports whether recovery cut off more than the zeros of a preallocated log would explain.
func (r *raftLog) damaged() bool { return len(r.causes) > 0 && !r.survey.Sound }

func (n *node) votesAlone(quorum quorumState, replayed *metadata.Loader) bool {
	voters := quorum.voters
	if len(voters) == 0 {
		voters = replayed.Voters
	}
	if len(voters) == 0 {
		for _, controller := range replayed.Image.Controllers() {
			voters = append(voters, controller.ID)
		}
	}
	if len(voters) == 0 {
		return quorum.leader < 0 || quorum.leader == n.NodeID
	}
	// A broker of a cluster with one controller has that one's log, but not its id.
	return len(voters) == 1 && (voters[0] == n.NodeID || replayed.Image.Broker(n.NodeID) == nil && len(replayed.Image.Brokers()) == 1)
}

// borrowImage stands in another node's image for the one that this node would fetch.
func (n *node) borrowImage(nodes []*node) {
	if n.Image != nil || n.SoleVoter {
		return
	}
	end := int64(-1)
	for _, other := range nodes {
		if other.Image != nil && !other.metadataDamaged && other.clusterID == n.clusterID && other.NodeID != n.NodeID && other.metadataEnd > end {
			n.Image, end = other.Image, other.metadataEnd
		}
	}
}

// open is KafkaRaftLog.createLog.
func (r *raftLog) open() error {
	if err := r.load(); err != nil {
		return err
	}
	p := r.partition
	if r.topicID != "" && r.topicID != metadataTopicID {
		return &halt{finding: p.Finding(finding.TopicIDWrong, p.Metadata, "The metadata log must have the topic id "+metadataTopicID+".")}
	}
	for _, name := range p.Names() {
		if !strings.HasSuffix(name, ".checkpoint") && !strings.HasSuffix(name, ".checkpoint.part") && !strings.HasSuffix(name, ".checkpoint.deleted") {
			continue
		}
		end, named := snapshotOffset(name)
		if !named {
			message := "The broker takes this for a snapshot of the metadata log, but it is not named OFFSET-EPOCH."
			return &halt{finding: p.Finding(finding.Stranger, store.Join(p.Dir, name), message)}
		}
		if strings.HasSuffix(name, ".checkpoint") && end >= r.start {
			r.snapshotPath, r.snapshotEnd = store.Join(p.Dir, name), end
		}
	}
	if r.snapshotPath == "" && r.start > 0 {
		message := fmt.Sprintf("The metadata log starts at offset %d, and no snapshot holds what came before.", r.start)
		return &halt{finding: p.Finding(finding.MetadataUnusable, p.Dir, message)}
	}
	if r.snapshotEnd > r.end {
		r.segments, r.start, r.end = []*segment{{base: r.snapshotEnd}}, r.snapshotEnd, r.snapshotEnd
	}
	return r.checkSnapshot()
}

// snapshotOffset is Snapshots.parse.
func snapshotOffset(name string) (int64, bool) {
	const offsetWidth, epochWidth = 20, 10
	if len(name) < offsetWidth+1+epochWidth {
		return 0, false
	}
	offset, offsetErr := strconv.ParseInt(name[:offsetWidth], 10, 64)
	_, epochErr := strconv.ParseInt(name[offsetWidth+1:][:epochWidth], 10, 32)
	return offset, offsetErr == nil && epochErr == nil
}

// checkSnapshot follows RecordsSnapshotReader, which checks each CRC but never looks for the footer.
func (r *raftLog) checkSnapshot() error {
	if r.snapshotPath == "" || r.survey != nil && r.survey.Sound {
		return nil
	}
	defer r.close()
	info, err := r.files.Stat(r.snapshotPath)
	if err != nil {
		return logdir.InputError(r.snapshotPath, err)
	}
	s, position := &segment{path: r.snapshotPath, size: info.Size()}, int64(0)
	for err == nil {
		var f *frame
		if f, err = r.frameAt(s, position, s.size); f == nil {
			break
		}
		var valid bool
		if valid, err = r.valid(s, f); err == nil && (!valid || f.Magic != 2) {
			err = &refusal{s, position, "finds a damaged batch"}
		} else {
			position = f.end()
		}
	}
	if rest := s.size - position; err == nil && rest >= format.LogOverhead && rest <= format.FrameSize {
		var tail []byte
		if tail, err = r.bytes(s, position, rest); err == nil && tail[11] == 0 && tail[10] == 0 && tail[9] == 0 {
			err = &refusal{s, position, "finds a batch of length 0"}
		}
	}
	if wrong, refused := errors.AsType[*refusal](err); refused {
		return r.unusableSnapshot(wrong.position, fmt.Sprintf("At start the broker %s at byte %d of its newest snapshot.", wrong.reason, wrong.position))
	}
	return err
}

func (r *raftLog) unusableSnapshot(position int64, message string) error {
	f := r.partition.Finding(finding.KRaftSnapshotIncomplete, r.snapshotPath, message).Bytes(position, 0, finding.Unknown)
	return &halt{f, []string{r.snapshotPath}}
}

// replay builds the image as the controller does, which gives up on a record that does not fit.
func (r *raftLog) replay() error {
	if r.snapshotPath != "" {
		if err := r.replaySnapshot(); err != nil {
			return err
		}
	}
	next := r.snapshotEnd
	if next >= r.end {
		return nil
	}
	_, err := walk.Replay(r.ctx, r.options, r.partition, walk.Bounds{From: next, To: r.end - 1}, &counter{}, func(record *walk.Record) error {
		r.incomplete, next = r.incomplete || record.Offset != next, record.Offset+1
		return r.apply(record)
	})
	if last := r.segments[len(r.segments)-1]; err == nil && next < r.end && last.size == 0 {
		message := fmt.Sprintf("The metadata log has no records from offset %d up to its last, empty segment, and the broker waits for them for ever.", next)
		return &halt{finding: r.partition.Finding(finding.MetadataUnusable, r.partition.Dir, message)}
	}
	return err
}

func (r *raftLog) replaySnapshot() error {
	var kinds []format.ControlType
	snapshot := r.files.KRaftSnapshot(r.snapshotPath, r.partition)
	_, err := walk.Replay(r.ctx, r.options, snapshot, walk.Unbounded, &counter{}, func(record *walk.Record) error {
		if kind, err := format.ParseControlType(record.Key); err == nil && record.Batch.Control() {
			kinds = append(kinds, kind)
		} else if len(kinds) == 0 {
			kinds = append(kinds, -1)
		}
		return r.apply(record)
	})
	if err == nil && (len(kinds) == 0 || kinds[0] != format.SnapshotHeader) {
		return r.unusableSnapshot(0, "At start the broker finds no header in its newest snapshot.")
	}
	r.incomplete = !slices.Contains(kinds, format.SnapshotFooter) && r.snapshotEnd > 0
	return err
}

func (r *raftLog) apply(record *walk.Record) error {
	contradiction := r.replayed.Apply(record)
	if contradiction == "" {
		return nil
	}
	message := fmt.Sprintf("At start the controller refuses the record at offset %d: %s.", record.Offset, contradiction)
	suspects := []string{r.snapshotPath}
	for _, s := range r.partition.Segments {
		suspects = append(suspects, s.Path)
	}
	return &halt{r.partition.Finding(finding.MetadataUnusable, record.Segment.Path, message), suspects}
}
