package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
	"kseg/internal/replay/txn"
	"kseg/internal/sidefile"
	"kseg/internal/walk"
)

const (
	offsetsTopic = string(schema.Offsets)
	sharesTopic  = string(schema.ShareGroups)
)

// ErrNoLog means that there is nothing to replay.
var ErrNoLog = errors.New("holds no partition of " + offsetsTopic + ", and none is beside it")

// Request says which state is wanted.
type Request struct {
	// Reporter gets the errors and warnings that affect the answer.
	Reporter finding.Reporter
	// Group, unless nil, is the only one wanted.
	Group *string
	// At is the time of the state, or the end of the history.
	At *int64
	// History asks for the Changes too.
	History bool
}

func (r *Request) wants(group string) bool { return r.Group == nil || *r.Group == group }

// Answer is what the coordinators' logs say.
type Answer struct {
	// Groups are in order of name, and Changes of time.
	Groups  []*Group
	Changes []Change
	Sources []*Source
	// Incomplete says that records are missing from the answer.
	Incomplete bool
	// TooEarly says that the logs no longer hold the state at Request.At. There
	// are then no groups.
	TooEarly bool
}

// KeepPartitions leaves only the commits in the wanted partitions, and the groups that
// have one there or a member that reads there.
func (a *Answer) KeepPartitions(wanted func(kafka.TopicPartition) bool) {
	kept := map[string]bool{}
	a.Groups = slices.DeleteFunc(a.Groups, func(g *Group) bool {
		g.Commits = slices.DeleteFunc(g.Commits, func(c Commit) bool { return !wanted(c.TopicPartition) })
		kept[g.Name] = len(g.Commits) > 0 || slices.ContainsFunc(g.Members, func(m Member) bool { return slices.ContainsFunc(m.Assignment, wanted) })
		return !kept[g.Name]
	})
	a.Changes = slices.DeleteFunc(a.Changes, func(c Change) bool {
		if c.Partition.Number < 0 {
			return !kept[c.Group]
		}
		// A group that has lost its commits there keeps its later changes too.
		kept[c.Group] = kept[c.Group] || wanted(c.Partition)
		return !wanted(c.Partition)
	})
}

// GroupToReset picks, after a Request for one group, the group whose commits go into a file for
// kafka-consumer-groups.sh --reset-offsets. It returns nil if there is none.
func (a *Answer) GroupToReset() (*Group, error) {
	found := a.Groups
	if i := slices.IndexFunc(found, func(g *Group) bool { return g.CoordinatorPartition == g.Source.Partition.Number }); i >= 0 {
		found = found[i : i+1]
	}
	switch {
	case len(found) == 0:
		return nil, nil
	case len(found) > 1:
		return nil, fmt.Errorf("the group is in both %s and %s; give only the directory whose commits you want", found[0].Source.Partition.Dir, found[1].Source.Partition.Dir)
	case found[0].Type == Share:
		return nil, errors.New("this is a share group, which kafka-consumer-groups.sh cannot reset")
	}
	return found[0], nil
}

// reader joins the replays of all partitions.
type reader struct {
	Answer
	options walk.Options
	request *Request
	// found is the partitions and log directories among the user's paths.
	found     logdir.Found
	cluster   *cluster.Cluster
	image     *metadata.Image
	names     *topicNames
	sideFiles *walk.SideFiles
	groups    []*group
	// ends caches the range of offsets that a consumer can read in each partition.
	ends map[kafka.TopicPartition]*End
	// findings are those about the answer as a whole. Each Source has its own.
	findings []finding.Finding
}

// Read replays the best copy of each partition of the coordinators' logs. It
// refuses the disks of two clusters.
func Read(ctx context.Context, options walk.Options, found logdir.Found, request *Request) (*Answer, error) {
	disks, err := cluster.New(found)
	if err != nil {
		return nil, err
	}
	partitions, err := wantedPartitions(disks)
	if len(partitions) == 0 {
		return nil, cmp.Or(err, ErrNoLog)
	}
	r := &reader{
		options: options, request: request, found: found, cluster: disks,
		sideFiles: &walk.SideFiles{Reporter: request.Reporter}, ends: map[kafka.TopicPartition]*End{},
	}
	if err := r.readMetadata(ctx); err != nil {
		return nil, err
	}
	r.names = &topicNames{r.image, r.sideFiles, map[kafka.UUID]string{}, found.Partitions}
	// Even for one group every partition is read, since its records may be in the wrong one.
	for _, copies := range partitions {
		if err := r.readOffsetsPartition(ctx, copies); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(r.groups, func(a, b *group) int { return strings.Compare(a.Name, b.Name) })
	r.dropUnrelatedSources()
	r.checkPlacement()
	r.checkOffsetsPartitions(numbersOf(partitions))
	if err := r.readShares(ctx); err != nil {
		return nil, err
	}
	if err := r.completeAnswer(); err != nil {
		return nil, err
	}
	return &r.Answer, r.report()
}

// readMetadata leaves the image empty unless the metadata log is complete.
func (r *reader) readMetadata(ctx context.Context) error {
	options := r.options
	options.Progress, r.image = nil, metadata.NewImage()
	state, err := metadata.Read(ctx, options, r.cluster, metadata.Request{Reporter: walk.FailuresOnly{Reporter: r.request.Reporter}})
	switch {
	case state == nil:
	case state.Incomplete:
		const message = "Ignored the metadata log, which is incomplete; see kseg topics. So it is not known whether the replicas that were read are in sync."
		r.findings = append(r.findings, state.Source.Partition.Finding(finding.GroupsIncomplete, state.Source.Partition.Path(), message))
	default:
		r.image = state.Image
	}
	return err
}

// wantedPartitions gives the copies of the partitions that were named, or else of those in the same log directories.
func wantedPartitions(disks *cluster.Cluster) ([][]*logdir.Partition, error) {
	all, err := disks.CopiesOfTopic(offsetsTopic)
	notGiven := func(copies []*logdir.Partition) bool {
		return len(disks.GivenCopies(offsetsTopic, copies[0].Number)) == 0
	}
	if given := slices.DeleteFunc(slices.Clone(all), notGiven); len(given) > 0 {
		return given, nil
	}
	return all, err
}

// numbersOf gives the partition number of each list of copies.
func numbersOf(partitions [][]*logdir.Partition) (numbers []int32) {
	for _, copies := range partitions {
		numbers = append(numbers, copies[0].Number)
	}
	return numbers
}

// replayBest replays a partition's best replica, or another if that one is incomplete. What is wrong with the best is
// reported even if another is used.
func replayBest[R any](r *reader, copies []*logdir.Partition, replay func(cluster.Replica) (R, *pendingFindings, error)) (R, error) {
	var best *pendingFindings
	return cluster.ReadBest(cluster.Rank(copies, r.image.Leader(copies[0].Topic, copies[0].Number)), func(replica cluster.Replica) (R, cluster.ReadCoverage, error) {
		result, own, err := replay(replica)
		if best = cmp.Or(best, own); own != best {
			own.findings, own.failures = slices.Concat(best.findings, own.findings), best.failures
		}
		return result, cluster.ReadCoverage{End: replica.End, Incomplete: own.incomplete}, err
	})
}

func (r *reader) readOffsetsPartition(ctx context.Context, copies []*logdir.Partition) error {
	best, err := replayBest(r, copies, func(choice cluster.Replica) (*replay, *pendingFindings, error) {
		pass, err := r.replayOffsets(ctx, choice)
		return pass, &pass.pendingFindings, err
	})
	if err != nil {
		return err
	}
	source := best.source()
	r.Changes = append(r.Changes, best.reliableChanges(source)...)
	r.groups = append(r.groups, best.wantedGroups(source)...)
	r.addSource(source, best.pendingFindings)
	return r.sideFiles.CheckCheckpoints(source.Partition, sidefile.LogStartOffsets, sidefile.CleanerOffsets)
}

// addSource reports the unreadable files at once, and leaves the findings for report.
func (r *reader) addSource(source *Source, found pendingFindings) {
	source.pendingFindings, source.Incomplete = found, found.incomplete
	source.OutOfSync = r.image.OutOfSync(source.Partition.Topic, source.Partition.Number, source.NodeID)
	r.Sources = append(r.Sources, source)
	for _, err := range found.failures {
		r.request.Reporter.Failure(err)
	}
}

// replayOffsets replays a log, and does so again if a transaction's marker was lost to damage.
func (r *reader) replayOffsets(ctx context.Context, choice cluster.Replica) (*replay, error) {
	first := newReplay(r.request, choice, r.names)
	if err := first.run(ctx, r.options); err != nil || !first.incomplete || !first.sawTransactionalCommit || len(first.failures) > 0 {
		return first, err
	}
	options := r.options
	options.Progress = nil
	lost, err := txn.LostMarkers(ctx, options, choice.Partition, txn.NewCoordinator(options, r.found, nil))
	if err != nil || len(lost) == 0 {
		return first, err
	}
	second := newReplay(r.request, choice, r.names)
	second.lostMarkers = map[int64][]*txn.Transaction{}
	for _, t := range lost {
		second.lostMarkers[t.ProducerID] = append(second.lostMarkers[t.ProducerID], t)
	}
	if err := second.run(ctx, options); err != nil {
		return second, err
	}
	return second, (&txn.Summary{Partition: choice.Partition, LostMarkers: lost}).ReportUndecided(&second.pendingFindings)
}

// dropUnrelatedSources leaves, for one group, the partitions that hold it or should hold it.
func (r *reader) dropUnrelatedSources() {
	if r.request.Group == nil {
		return
	}
	related := slices.DeleteFunc(slices.Clone(r.Sources), func(s *Source) bool {
		return s.Partition.Number != r.coordinatorPartition(*r.request.Group) &&
			!slices.ContainsFunc(r.groups, func(g *group) bool { return g.Source == s }) &&
			!slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Source == s })
	})
	if len(related) > 0 {
		r.Sources = related
	}
}

func (r *reader) readShares(ctx context.Context) error {
	byName := map[string]*group{}
	for _, g := range r.groups {
		if g.Type == Share && (byName[g.Name] == nil || !g.Misplaced()) {
			byName[g.Name] = g
		}
	}
	if len(byName) == 0 {
		return nil
	}
	partitions, err := r.cluster.CopiesOfTopic(sharesTopic)
	if err != nil {
		return err
	}
	for _, copies := range partitions {
		best, err := replayBest(r, copies, func(choice cluster.Replica) (*shareReplay, *pendingFindings, error) {
			pass, err := replayShares(ctx, r.options, r.request, choice)
			return pass, &pass.pendingFindings, err
		})
		if err != nil {
			return err
		}
		r.addSource(&best.replayedLog, best.pendingFindings)
		for key, commit := range best.startOffsets {
			if g := byName[key.group]; g != nil && commit.Offset >= 0 {
				commit.Topic = r.names.nameOf(key.topicID)
				g.Commits = append(g.Commits, *commit)
			}
		}
		for _, change := range best.changes {
			if change.Partition.Topic = r.names.nameOf(change.topicID); byName[change.Group] != nil {
				r.Changes = append(r.Changes, change.Change)
			}
		}
	}
	r.checkSharePartitions(numbersOf(partitions))
	return nil
}

func (r *reader) completeAnswer() error {
	r.Incomplete = slices.ContainsFunc(r.Sources, func(s *Source) bool { return s.Incomplete })
	shortest := slices.MaxFunc(r.Sources, func(a, b *Source) int { return cmp.Compare(a.EarliestStateTime, b.EarliestStateTime) })
	if p := shortest.Partition; r.request.At != nil && *r.request.At < shortest.EarliestStateTime {
		r.TooEarly, r.Changes = true, nil
		r.findings = slices.Insert(r.findings, 0, p.Finding(finding.HistoryGone, p.Path(), metadata.TooEarlyMessage(shortest.EarliestStateTime)))
		return nil
	}
	for _, g := range r.groups {
		for _, id := range slices.Sorted(maps.Keys(g.members)) {
			m := g.members[id]
			m.Assignment = g.assignment(m, r.names)
			g.Members = append(g.Members, m.Member)
		}
		slices.SortFunc(g.Commits, func(a, b Commit) int { return a.Compare(b.TopicPartition) })
		// The disks hold only the latest high watermarks, so a past state has no lag.
		for i := 0; i < len(g.Commits) && r.request.At == nil && !r.request.History; i++ {
			if err := r.setEnd(&g.Commits[i]); err != nil {
				return err
			}
		}
		r.Groups = append(r.Groups, &g.Group)
	}
	slices.SortStableFunc(r.Changes, func(a, b Change) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
	return nil
}

// report passes on the findings about each source, and then those about the whole answer.
func (r *reader) report() error {
	var all []finding.Finding
	for _, source := range r.Sources {
		all = append(all, source.pendingFindings.findings...)
		if p := source.Partition; source.OutOfSync {
			message := fmt.Sprintf("Node %d's replica had fallen out of sync, so what node %d has written since offset %d is missing.",
				source.NodeID, r.image.Leader(p.Topic, p.Number), source.Offset)
			all = append(all, p.Finding(finding.StaleReplica, p.Path(), message))
		}
	}
	for _, f := range append(all, r.findings...) {
		if err := r.request.Reporter.Finding(f); err != nil {
			return err
		}
	}
	return nil
}
