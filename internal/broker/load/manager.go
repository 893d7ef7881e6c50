package load

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/broker/settings"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// replica is a partition directory that the loader has processed.
type replica struct {
	format.DirName
	logDir    *logDir
	partition *logdir.Partition
	check     *PartitionCheck
	loadConfig
	loadedLog
	// loader is nil for a valid partition, and didLoad false if the loading failed.
	loader  *loader
	didLoad bool
}

func (r *replica) topicPartition() kafka.TopicPartition {
	return kafka.TopicPartition{Topic: r.Topic, Number: r.Partition}
}

func (r *replica) isDeleteOrStray() bool {
	return r.State == logdir.DeleteDir || r.State == logdir.StrayDir
}

// loadLogs follows LogManager.startup.
func (n *node) loadLogs() {
	n.placeReplicas(n.loadReplicas())
	if len(n.unknownTieredPartitions) > 0 {
		n.addNotChecked("what else retention deletes of " + joinFirstFew(n.unknownTieredPartitions) + " from tiered storage: this node has no record of those segments.")
	}
	if len(n.uncheckedPaths) > 0 {
		n.HasAllLogDirs = false
		n.addNotChecked(fmt.Sprintf("what the start does with %s: the files could not be read, or kept changing.", joinFirstFew(n.uncheckedPaths)))
	}
}

// loadWithoutIdentity says what loading would do to each log in a copied log directory that has no meta.properties, and
// so may be any broker's.
func (n *node) loadWithoutIdentity() []Consequence {
	if n.logDirs[0].meta.Exists {
		return nil
	}
	for _, r := range n.loadReplicas() {
		if r.State == "" {
			n.checkServed(r)
		}
	}
	return n.Consequences
}

func (n *node) loadReplicas() (replicas []*replica) {
	for _, d := range n.logDirs {
		n.checkCheckpoints(d)
		for _, dirName := range d.PartitionDirs {
			if name, _ := format.ParseDirName(dirName); name.Topic != string(schema.Metadata) {
				if p, check := n.partitionDir(d, dirName); p != nil {
					replicas = append(replicas, n.loadReplica(&replica{DirName: name, logDir: d, partition: p, check: check}))
				}
			}
		}
	}
	return replicas
}

// partitionDir gives a partition directory as the caller checked it, or else lists it.
func (n *node) partitionDir(d *logDir, name string) (*logdir.Partition, *PartitionCheck) {
	if check := n.checks[partitionDirKey{d.LogDir, name}]; check != nil {
		return check.Partition, check
	}
	p, err := d.Partition(name)
	if err != nil {
		n.addFailure(store.Join(d.Path, name), err)
	}
	return p, nil
}

// checkCheckpoints blocks the start if a checkpoint that LogManager or ReplicaManager reads is malformed.
// The cleaner reads its own some seconds later, and then takes the log directory offline.
func (n *node) checkCheckpoints(d *logDir) {
	config := n.settings("")
	for _, which := range sidefile.Checkpoints {
		if which == sidefile.CleanerOffsets && !config.CleanerRuns() {
			continue
		}
		file := d.Checkpoint(which)
		// The high watermarks are read when the broker creates its first partition.
		if which == sidefile.HighWatermarks && file.Err != nil && n.Image != nil && len(n.Image.Topics()) == 0 {
			n.Consequences = append(n.Consequences, Consequence{Finding: finding.Finding{File: file.Path}, Condition: finding.Harmless})
		} else if _, ignored := errors.AsType[*sidefile.NumberError](file.Err); sidefile.IsMalformed(file.Err) && !ignored {
			n.addBlocker(finding.New(finding.CheckpointMalformed, file.Path, logdir.MalformedMessage(file.Err)))
		} else if file.Err != nil && !ignored {
			n.uncheckedPaths = append(n.uncheckedPaths, file.Path)
		}
	}
}

func (n *node) loadReplica(r *replica) *replica {
	p, config := r.partition, n.settings(r.Topic)
	r.loadConfig = loadConfig{
		cleanShutdown: r.logDir.CleanShutdown, deleting: r.State == logdir.DeleteDir, tiered: config.Tiered(),
		logStart: max(0, p.Checkpointed(sidefile.LogStartOffsets)), recoveryPoint: max(0, p.Checkpointed(sidefile.RecoveryPoints)),
		indexInterval: config.IndexIntervalBytes.Value,
	}
	switch {
	case r.check != nil && r.check.Incomplete:
		n.uncheckedPaths = append(n.uncheckedPaths, p.Dir)
		return r
	case r.loadsUnchanged():
		r.loadedLog, r.didLoad = loadedLog{r.check.TopicID, r.check.Epochs, r.logStart, r.check.End}, true
		if !r.tiered {
			r.start = p.LogStart()
		}
		return r
	}
	// server.properties may have raised the default.
	if config.SegmentIndexBytes.Source != settings.Default {
		r.maxIndexBytes = config.SegmentIndexBytes.Value
	}
	r.loader = n.newLoader(p, r.check, r.loadConfig)
	err := r.loader.load()
	// A running broker may have renamed or removed a file since the directory was listed.
	if err != nil && !r.cleanShutdown && p.ListingChanged() {
		return r
	}
	r.didLoad = n.okOrReport(p, err, func(f finding.Finding) finding.Finding {
		if !r.isDeleteOrStray() {
			return f
		}
		return p.Finding(finding.LeftoverDamaged, f.File, f.Message+" It loads this directory too.").WithTarget(p.Dir)
	})
	r.loadedLog = r.loader.loadedLog
	return r
}

// loadsUnchanged reports whether the caller's check shows that the broker would load the partition as it is.
func (r *replica) loadsUnchanged() bool {
	check, p := r.check, r.partition
	if check == nil || !check.Valid || len(check.OpenTxnStarts) > 0 || check.SnapshotHasOpenTxn || r.logStart > check.End || len(p.Segments) == 0 {
		return false
	}
	// A log without a size is compressed, whatever its name says.
	if slices.ContainsFunc(p.Segments, func(s *logdir.Segment) bool { return s.Index == "" }) ||
		slices.ContainsFunc(check.SegmentChecks, func(log SegmentCheck) bool { return log.Size < 0 }) {
		return false
	}
	for _, name := range p.FileNames() {
		const digits = 20
		if len(name) <= digits || name[digits] != '.' || strings.Trim(name[:digits], "0123456789") != "" {
			if name != sidefile.EpochsName && name != sidefile.TopicIDName {
				return false
			}
			continue
		}
		switch strings.TrimSuffix(name[digits:], ".deleted") {
		case ".log", ".index", ".timeindex", ".txnindex", ".snapshot":
		default:
			return false
		}
	}
	return true
}

// reportLosses adds the records that loading has discarded to the forecast, and returns whether there are any.
func (n *node) reportLosses(l *loader, amend func(finding.Finding) finding.Finding) bool {
	lost, causes, err := l.findLosses()
	if !n.okOrReport(l.partition, err, amend) {
		return false
	}
	for _, cause := range causes {
		cause.Finding = amend(cause.Finding)
		n.Consequences = append(n.Consequences, cause)
	}
	n.addDiscard(l.partition, lost, l.start, l.end)
	return lost.Records > 0
}

func (n *node) addDiscard(p *logdir.Partition, lost RecordRun, start, end int64) {
	if lost.Records > 0 {
		n.Discards = append(n.Discards, Discard{p.Topic, p.Number, p.Dir, lost.Records, lost.First, start, end})
	}
}

// unamended is the amend function that changes nothing.
func unamended(f finding.Finding) finding.Finding { return f }

// checkServed reports the losses and faults of a replica that the broker would serve to clients.
func (n *node) checkServed(r *replica) {
	if !r.didLoad {
		return
	}
	if r.loader != nil {
		n.Consequences = append(n.Consequences, r.loader.otherEffects...)
		n.reportLosses(r.loader, unamended)
	}
	if r.tiered && len(r.partition.Segments) > 0 {
		n.checkTiered(r)
	}
	// Without the metadata log, the topic's limits are not known.
	if n.Image != nil {
		n.okOrReport(r.partition, n.predictRetention(r), unamended)
	}
}

// checkTiered checks the leader epochs and producer snapshots that RemoteLogManager needs.
func (n *node) checkTiered(r *replica) {
	p := r.partition
	if local := p.Segments[0].Offset; r.start < local && (len(r.epochs) == 0 || r.epochs[0].Start >= local) {
		message := fmt.Sprintf("It has no epoch for offsets %d to %d, which are in tiered storage alone. The broker cannot read "+
			"them, and deletes the remote segments of epochs that it does not know.", r.start, local-1)
		f := p.Finding(finding.RemoteEpochsMissing, p.FilePath(sidefile.EpochsName), message).Offsets(r.start, local-1)
		// On a running broker, log-start-offset-checkpoint lags behind leader-epoch-checkpoint.
		if n.report(f.WithIf(!r.cleanShutdown && len(r.epochs) > 0, finding.Unconfirmed)); r.cleanShutdown || len(r.epochs) == 0 {
			n.addDiscard(p, RecordRun{local - r.start, r.start, local}, finding.Unknown, r.end)
		}
	}
	snapshots := map[int64]bool{}
	for _, file := range p.Snapshots {
		snapshots[file.Offset] = true
	}
	for _, s := range p.Segments[1:] {
		if !snapshots[s.Offset] {
			message := "The segment before this offset has no producer snapshot at its end. If it is not in tiered storage yet, it never will be."
			n.report(p.Finding(finding.SnapshotMissing, p.SegmentPath(s.Offset, format.SnapshotFile), message).With(finding.Harmless))
			return
		}
	}
}
