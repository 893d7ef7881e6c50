package salvage

import (
	"cmp"
	"context"
	"fmt"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/sidefile"
)

// LogStartFlag is how the user gives Options.LogStart.
const LogStartFlag = "log-start-offset"

// topicAndStart is which topic the new directory belongs to, and where its log starts.
type topicAndStart struct {
	topicID string
	// logStart is 0 unless records are to be left out. The old log start offset is in a checkpoint outside the
	// partition's directory, so a broker that gets the copy would serve the deleted records again.
	logStart int64
	// likelyLogStart, unless it is 0, is a log start offset that no checkpoint confirms. The records below it are
	// copied.
	likelyLogStart int64
	// tiered says that the topic may have offsets in tiered storage, below the first segment.
	tiered bool
}

func decideTopicAndStart(ctx context.Context, options Options, p *logdir.Partition) (place topicAndStart, err error) {
	own, unread := p.Whole().TopicID()
	if unread != nil && !rebuild.IsCorrupt(unread) {
		return place, logdir.InputError(p.Whole().TopicIDFile, unread)
	}
	if place.topicID = cmp.Or(options.TopicID, own); place.topicID == "" {
		if place.topicID, err = topicIDInImage(ctx, options, p); err != nil {
			return place, err
		}
	}
	first, start := p.Segments[0].Offset, logStart(options, p)
	if start < 0 && p.RequestedFile == nil {
		likely, raised := p.RaisedEpochStart()
		if unread := p.CheckpointWarnings(sidefile.LogStartOffsets); raised && len(unread) > 0 {
			return place, fmt.Errorf("%s: nothing was written: in %s, %s. Give --%s %d to leave them out, or 0 to copy them",
				unread[0].File, p.Name(), logdir.LikelyDeletedMessage(likely), LogStartFlag, likely)
		}
		// Without a checkpoint, the log starts at its first segment for Kafka too.
		if likely, deleted := p.LikelyLogStart(); deleted {
			place.likelyLogStart = likely
		}
	}
	if start > max(0, first) {
		place.logStart = start
	}
	if _, below := rebuild.EpochsLostFinding(p); !below || start >= first || p.RequestedFile != nil {
		return place, nil
	}
	image, err := readImage(ctx, options, p)
	if err != nil || !rebuild.MayBeTiered(p, image) {
		return place, err
	}
	_, _, onlyRemote := p.OffsetsBelowLocal()
	epochs, _ := p.EpochsLenient()
	onlyRemote = onlyRemote || len(epochs) > 0 && epochs[0].Start < first
	if own == "" || own == place.topicID {
		// Tiered storage needs a topic id, so a directory without one is tiered only if its files show that.
		place.tiered = onlyRemote || place.topicID != ""
	} else if onlyRemote {
		return place, fmt.Errorf("%s: nothing was written: the offsets below %d may be in tiered storage, where a topic with another id does not find them. %s",
			p.Dir, first, remoteOrLogStartAdvice(p))
	}
	return place, nil
}

// logStart is the log start offset that the user gave, or else the highest that a replica's checkpoint has. It is -1 if
// there is none, as for a file that was named, which is copied whole.
func logStart(options Options, p *logdir.Partition) int64 {
	if options.LogStart != nil {
		return *options.LogStart
	}
	if p.RequestedFile != nil {
		return finding.Unknown
	}
	start := p.Checkpointed(sidefile.LogStartOffsets)
	for _, other := range options.otherReplicas {
		start = max(start, other.Checkpointed(sidefile.LogStartOffsets))
	}
	return start
}

func remoteOrLogStartAdvice(p *logdir.Partition) string {
	return fmt.Sprintf("Give the bucket with --remote. If the topic is not tiered, or to give those offsets up, give --%s %d.", LogStartFlag, p.Segments[0].Offset)
}
