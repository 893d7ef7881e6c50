package groups

import (
	"cmp"
	"context"
	"errors"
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
	// Reporter gets the errors and warnings that bear on the answer.
	Reporter finding.Reporter
	// Group, unless nil, is the only one wanted.
	Group *string
	// At is the time of the state, or the end of the history.
	At      *int64
	History bool
}

// Answer is what the coordinators' logs say.
type Answer struct {
	// Groups are in order of name, and Changes of time.
	Groups  []*Group
	Changes []Change
	Sources []*Source
	// Hole says that records are missing from the answer.
	Hole bool
	// TooEarly says that the logs do not reach back to the time asked for. There
	// are then no groups.
	TooEarly bool
}

// Keep leaves only the commits in the wanted partitions, and the groups that
// have one there or a member that reads there.
func (a *Answer) Keep(wanted func(kafka.TopicPartition) bool) {
	kept := map[string]bool{}
	a.Groups = slices.DeleteFunc(a.Groups, func(g *Group) bool {
		g.Commits = slices.DeleteFunc(g.Commits, func(c Commit) bool { return !wanted(c.TopicPartition) })
		kept[g.Name] = len(g.Commits) > 0 || slices.ContainsFunc(g.Members, func(m Member) bool { return slices.ContainsFunc(m.Assignment, wanted) })
		return !kept[g.Name]
	})
	a.Changes = slices.DeleteFunc(a.Changes, func(c Change) bool {
		if c.Event == WentBack {
			return !wanted(c.Partition)
		}
		return !kept[c.Group]
	})
}

// reader joins the replays of all partitions.
type reader struct {
	Answer
	options walk.Options
	request *Request
	given   []*logdir.Partition
	cluster *cluster.Cluster
	image   *metadata.Image
	names   *topicNames
	groups  map[*Group]*group
	// concerns are those of Sources.
	concerns []*concerns
}

// Read replays the best copy of each partition of the coordinators' logs. It
// refuses the disks of two clusters.
func Read(ctx context.Context, options walk.Options, found logdir.Found, request *Request) (*Answer, error) {
	cluster, err := cluster.New(found)
	if err != nil {
		return nil, err
	}
	numbers := wantedNumbers(cluster)
	if len(numbers) == 0 {
		return nil, ErrNoLog
	}
	r := &reader{options: options, request: request, given: found.Partitions, cluster: cluster, groups: map[*Group]*group{}}
	if r.image, err = metadata.Hints(ctx, options, cluster); err != nil {
		return nil, err
	}
	r.names = &topicNames{r.image, map[metadata.ID]string{}, found.Partitions}
	numbers = r.narrow(numbers)
	for _, number := range numbers {
		if err := r.readOffsets(ctx, number); err != nil {
			return nil, err
		}
	}
	r.keepOwnLog()
	unplaced := r.absentOffsets(numbers)
	absentShares, err := r.readShares(ctx)
	if err != nil {
		return nil, err
	}
	r.finish()
	return &r.Answer, r.report(slices.Concat(unplaced, absentShares))
}

// wantedNumbers lists the partitions that were named, or else those beside the paths.
func wantedNumbers(cluster *cluster.Cluster) []int32 {
	all := cluster.Numbers(offsetsTopic)
	if given := slices.DeleteFunc(slices.Clone(all), func(n int32) bool { return len(cluster.Given(offsetsTopic, n)) == 0 }); len(given) > 0 {
		return given
	}
	return all
}

// bestOf replays the chosen copy of a partition. If that has a hole, it takes
// another that has come as far and has none.
func bestOf[R any](r *reader, topic string, number int32, replay func(cluster.Replica) (R, *concerns, error)) (R, error) {
	copies := r.cluster.Copies(topic, number)
	choice := r.cluster.Choose(copies, r.image.Leader(topic, number))
	best, wrong, err := replay(choice)
	if err != nil || !wrong.hole {
		return best, err
	}
	tip := choice.Partition.Tip()
	for _, p := range copies {
		if p == choice.Partition || r.image.OutOfSync(topic, number, r.cluster.NodeID(p)) || p.Tip().Compare(tip) < 0 {
			continue
		}
		other, own, err := replay(cluster.Replica{Partition: p, NodeID: r.cluster.NodeID(p), Basis: cluster.Fallback, Copies: len(copies)})
		if err != nil || !own.hole {
			own.findings, own.failures = append(wrong.findings, own.findings...), wrong.failures
			return other, err
		}
	}
	return best, nil
}

func (r *reader) readOffsets(ctx context.Context, number int32) error {
	best, err := bestOf(r, offsetsTopic, number, func(choice cluster.Replica) (*replay, *concerns, error) {
		pass, err := r.replayOffsets(ctx, choice)
		return pass, &pass.concerns, err
	})
	if err != nil {
		return err
	}
	source := best.source()
	r.Sources, r.concerns = append(r.Sources, source), append(r.concerns, new(best.concerns))
	r.Changes = append(r.Changes, best.history(source)...)
	maps.Copy(r.groups, best.result(source))
	return nil
}

// replayOffsets goes through a log again if damage has taken the marker of a transaction in it.
func (r *reader) replayOffsets(ctx context.Context, choice cluster.Replica) (*replay, error) {
	first := newReplay(r.request, choice, r.names)
	if err := first.run(ctx, r.options); err != nil || !first.hole || !first.transactional || len(first.failures) > 0 {
		return first, err
	}
	options := r.options
	options.Progress = nil
	lost, err := txn.LostMarkers(ctx, options, choice.Partition, txn.NewCoordinator(options, r.given, nil))
	if err != nil || len(lost) == 0 {
		return first, err
	}
	second := newReplay(r.request, choice, r.names)
	second.lost = map[int64][]*txn.Transaction{}
	for _, t := range lost {
		second.lost[t.ProducerID] = append(second.lost[t.ProducerID], t)
	}
	if err := second.run(ctx, options); err != nil {
		return second, err
	}
	return second, (&txn.Summary{Partition: choice.Partition, Lost: lost}).ReportUndecided(&second.concerns)
}

// keepOwnLog drops the other partitions, and what is wrong with them, once the one group that is wanted is found.
func (r *reader) keepOwnLog() {
	if r.request.Group == nil || len(r.groups) != 1 {
		return
	}
	for g := range r.groups {
		i := slices.Index(r.Sources, g.Source)
		r.Sources, r.concerns = r.Sources[i:i+1], r.concerns[i:i+1]
	}
}

func (r *reader) readShares(ctx context.Context) ([]finding.Finding, error) {
	byName := map[string]*Group{}
	for g := range r.groups {
		if g.Type == Share {
			byName[g.Name] = g
		}
	}
	if len(byName) == 0 {
		return nil, nil
	}
	numbers := r.cluster.Numbers(sharesTopic)
	for _, number := range numbers {
		best, err := bestOf(r, sharesTopic, number, func(choice cluster.Replica) (*shareReplay, *concerns, error) {
			pass, err := replayShares(ctx, r.options, r.request, choice)
			return pass, &pass.concerns, err
		})
		if err != nil {
			return nil, err
		}
		r.Sources, r.concerns = append(r.Sources, &best.source), append(r.concerns, &best.concerns)
		for key, commit := range best.starts {
			if g := byName[key.group]; g != nil && commit.Offset >= 0 {
				commit.Topic = r.names.of(key.topicID)
				g.Commits = append(g.Commits, *commit)
			}
		}
		for _, change := range best.changes {
			if change.Partition.Topic = r.names.of(change.topicID); byName[change.Group] != nil {
				r.Changes = append(r.Changes, change.Change)
			}
		}
	}
	return r.absentShares(numbers), nil
}

func (r *reader) finish() {
	for _, source := range r.Sources {
		source.Stale = r.image.OutOfSync(source.Partition.Topic, source.Partition.Number, source.NodeID)
		r.Hole = r.Hole || source.Hole
		r.TooEarly = r.TooEarly || r.request.At != nil && *r.request.At < source.Earliest
	}
	if r.TooEarly {
		r.Changes = nil
		return
	}
	ends := &ends{r.cluster, r.image, map[kafka.TopicPartition]*End{}}
	for shown, g := range r.groups {
		for _, id := range sortedKeys(g.members) {
			m := g.members[id]
			m.Assignment = g.assignment(m, r.names)
			shown.Members = append(shown.Members, m.Member)
		}
		slices.SortFunc(shown.Commits, func(a, b Commit) int { return comparePartitions(a.TopicPartition, b.TopicPartition) })
		// The checkpoints do not say what the high watermark was before.
		for i := 0; i < len(shown.Commits) && r.request.At == nil && !r.request.History; i++ {
			shown.Commits[i].End = ends.of(&shown.Commits[i])
		}
		r.Groups = append(r.Groups, shown)
	}
	slices.SortFunc(r.Groups, func(a, b *Group) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Source.Partition.Number, b.Source.Partition.Number))
	})
	slices.SortStableFunc(r.Changes, func(a, b Change) int { return cmp.Compare(a.Timestamp, b.Timestamp) })
}
