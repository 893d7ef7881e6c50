package judge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"kseg/internal/agree"
	"kseg/internal/cluster"
	"kseg/internal/epoch"
	"kseg/internal/inventory"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/verify"
)

// scene is three nodes that crashed with equal replicas of one partition. The arrays are by node id.
type scene struct {
	nodes    [4]*inventory.Node
	logs     [4]*inventory.Replica
	metadata *inventory.Metadata
	topic    *inventory.Topic
	*inventory.Assignment
}

func newScene() *scene {
	s := &scene{metadata: &inventory.Metadata{TracksELR: true, LastChangeOffset: 5, Topics: []inventory.Topic{{
		Name: "t", ID: "T", MinISR: 1, Partitions: []inventory.Assignment{{Leader: 1, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}}},
	}}}}
	s.topic = &s.metadata.Topics[0]
	s.Assignment = &s.topic.Partitions[0]
	for id := int32(1); id <= 3; id++ {
		dir := fmt.Sprint("d", id)
		log := func(topic, topicID string) *inventory.Replica {
			return &inventory.Replica{Topic: topic, TopicID: topicID, Dir: dir + topic, End: epoch.OffsetAndEpoch{Offset: 100}, Epochs: epoch.History{{}}, HighWatermark: 50, TopicInMetadata: true}
		}
		s.logs[id] = log("t", "T")
		s.metadata.Voters = append(s.metadata.Voters, inventory.Voter{ID: id})
		s.metadata.Brokers = append(s.metadata.Brokers, inventory.Broker{ID: id, Epoch: 7, Directories: []string{dir}})
		s.nodes[id] = &inventory.Node{
			ID: id, KRaft: true, Dirs: []inventory.Dir{{Path: dir, ID: dir, CleanShutdownEpoch: -1}}, Replicas: []*inventory.Replica{log(cluster.MetadataPartition.Topic, kafka.MetadataTopicID), s.logs[id]},
			Metadata: func() (*inventory.Metadata, error) { return s.metadata, nil },
			Logs:     func() (*agree.Summary, error) { return &agree.Summary{}, nil },
		}
	}
	return s
}

func (s *scene) run(ids ...int) {
	for _, id := range ids {
		s.nodes[id].Running = true
	}
}

// diverge has node 1 lead in a new epoch from offset 80, without node 3.
func (s *scene) diverge() {
	for _, log := range s.logs[1:3] {
		log.End.Epoch, log.Epochs = 1, epoch.History{{}, {Epoch: 1, Start: 80}}
	}
	s.ISR = []int32{1, 2}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	hole := func(first, end int64) cluster.Ranges { return cluster.Ranges{{First: first, End: end}} }
	for name, c := range map[string]struct {
		change func(*scene)
		// want is the outcome, the partition's candidates, and each finding's code and offsets.
		want string
	}{
		"equal replicas": {func(*scene) {}, "safe [1 2 3]"},
		"formatted with its old id": {func(s *scene) {
			s.nodes[3].Replicas, s.Replicas, s.ISR = []*inventory.Replica{inventory.AbsentReplica(cluster.MetadataPartition.Topic, 0)}, []int32{3}, []int32{3}
			s.nodes[1].Replicas, s.nodes[2].Replicas = s.nodes[1].Replicas[:1], s.nodes[2].Replicas[:1]
		}, "lost [3] partition-missing partition-lost"},
		"a short replica in sync":   {func(s *scene) { s.logs[2].End.Offset = 90 }, "may-lose [1 2 3] election-truncates:90-99"},
		"a short one out of sync":   {func(s *scene) { s.logs[2].End.Offset, s.ISR = 90, []int32{1, 3} }, "safe [1 3]"},
		"the only one is short":     {func(s *scene) { s.logs[2].End.Offset, s.ISR = 90, []int32{2} }, "will-lose [2] election-truncates:90-99"},
		"an unclean election":       {func(s *scene) { s.logs[2].End.Offset, s.ISR, s.topic.UncleanElection = 90, []int32{1}, true }, "may-lose [1 2 3] election-truncates:90-99"},
		"a running follower lags":   {func(s *scene) { s.run(1, 2, 3); s.logs[2].End.Offset = 40 }, "safe [1 2 3]"},
		"a stopped follower lags":   {func(s *scene) { s.run(1, 3); s.logs[2].End.Offset = 60 }, "safe [1 3]"},
		"a running leader is empty": {func(s *scene) { s.run(1); s.logs[1].End.Offset, s.ISR = 0, []int32{1} }, "will-lose [1] election-truncates:0-99"},
		"an old inventory":          {func(s *scene) { s.run(1); s.logs[1].End.Offset, s.nodes[2].Replicas[0].LastTime = 60, 9000 }, "unknown [1] inventory-outdated"},
		"a clean ELR member wins": {func(s *scene) {
			s.ISR, s.ELR, s.logs[1].End.Offset, s.nodes[2].Dirs[0].CleanShutdownEpoch = []int32{1}, []int32{2}, 60, 7
		}, "safe [2]"},
		"the marker of an earlier shutdown": {func(s *scene) {
			s.ISR, s.ELR, s.logs[1].End.Offset, s.nodes[2].Dirs[0].CleanShutdownEpoch = []int32{1}, []int32{2}, 60, 6
		}, "will-lose [1] election-truncates:60-99"},
		"a clean member joins the ELR": {func(s *scene) { s.ISR, s.topic.MinISR, s.nodes[2].Dirs[0].CleanShutdownEpoch = []int32{1, 2}, 2, 7 }, "safe [2]"},
		"the last known leader":        {func(s *scene) { s.ISR, s.ELR, s.LastKnownELR = nil, []int32{2, 3}, []int32{3} }, "safe [3]"},
		"an uncommitted tail":          {(*scene).diverge, "doubtful [1 2] replica-diverged:80-99"},
		"a committed tail":             {func(s *scene) { s.diverge(); s.logs[3].HighWatermark = 90 }, "will-lose [1 2] replica-diverged:80-99"},
		"holes in different places":    {func(s *scene) { s.logs[1].Holes, s.logs[2].Holes = hole(5, 9), hole(20, 30) }, "damaged [1 2 3] replica-incomplete:5-29"},
		"one hole everywhere": {func(s *scene) {
			s.logs[1].Holes, s.logs[2].Holes, s.logs[3].Holes = hole(5, 9), hole(5, 9), hole(5, 9)
		}, "lost [1 2 3] offsets-lost:5-8"},
		"a first segment is gone": {func(s *scene) {
			s.logs[2].Holes, s.logs[2].UnconfirmedHoles, s.logs[2].Segments = hole(0, 56), hole(0, 56), []inventory.Segment{{Base: 56}}
		}, "may-lose [1 2 3] election-truncates:0-55 replica-incomplete:0-55"},
		"deleted records":       {func(s *scene) { s.logs[1].Start = 30 }, "safe [1 2 3]"},
		"a candidate not given": {func(s *scene) { s.nodes[3] = nil }, "unknown [1 2 3] node-missing"},
		"a follower not given":  {func(s *scene) { s.nodes[3], s.ISR = nil, []int32{1, 2} }, "doubtful [1 2] node-missing"},
		"a deleted topic":       {func(s *scene) { s.metadata.Topics, s.metadata.DeletedTopicIDs = nil, []string{"T"} }, "safe []"},
		"an unknown topic":      {func(s *scene) { s.metadata.Topics = nil }, "will-lose [] topic-set-aside:0-99"},
		"new directory ids": {func(s *scene) {
			s.metadata.Voters[0].DirectoryID, s.metadata.Voters[1].DirectoryID = "x", "y"
		}, "no-quorum [1 2 3] quorum-lost"},
		"an older metadata log": {func(s *scene) {
			s.nodes[1].Replicas[0].End.Offset, s.metadata.LastChangeOffset = 120, 110
		}, "doubtful [1 2 3] metadata-truncated"},
		"no replica left": {func(s *scene) {
			s.Replicas, s.ISR, s.nodes[1].Dirs[0].ID = []int32{1}, []int32{1}, "new"
			for _, n := range s.nodes[1:] {
				n.Replicas = n.Replicas[:1]
			}
		}, "lost [1] partition-missing partition-lost"},
		"only an old disk": {func(s *scene) {
			for _, log := range s.logs[1:] {
				log.End.Offset, log.Holes = 40, hole(40, 50)
			}
		}, "lost [1 2 3] offsets-lost:40-49 end-unknown"},
	} {
		s := newScene()
		c.change(s)
		verdict, err := New(slices.DeleteFunc(s.nodes[:], func(n *inventory.Node) bool { return n == nil }))
		if err != nil {
			t.Fatal(err)
		}
		p := verdict.Partitions[slices.IndexFunc(verdict.Partitions, func(p *Partition) bool { return p.Topic == "t" })]
		got := fmt.Sprint(verdict.Verdict, " ", p.Candidates)
		for _, f := range verdict.AllFindings() {
			if got += " " + string(f.Code); f.LastOffset >= 0 {
				got += fmt.Sprintf(":%d-%d", f.FirstOffset, f.LastOffset)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFollowersThatWereFetchingAreNoError(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*scene)
		want   Verdict
	}{
		"a little behind": {func(*scene) {}, Doubtful},
		"behind the first after a pause": {func(s *scene) {
			s.logs[2].LastTime, s.logs[1].AfterLastPause = 1000, verify.OffsetAndTime{Offset: 90, Time: 59_000}
		}, Doubtful},
		"without records before a pause": {func(s *scene) {
			s.logs[2].LastTime, s.logs[1].AfterLastPause = 1000, verify.OffsetAndTime{Offset: 91, Time: 59_000}
		}, MayLose},
		"without the last ten seconds": {func(s *scene) { s.logs[2].LastTime = 50_000 }, MayLose},
		"a producer's clock is ahead":  {func(s *scene) { s.logs[2].LastTime = 90_000 }, MayLose},
		"below a high watermark":       {func(s *scene) { s.logs[3].HighWatermark = 91 }, MayLose},
		"another one has lost more":    {func(s *scene) { s.logs[3].End.Offset = 40 }, MayLose},
		"without its first segment":    {func(s *scene) { s.logs[2].Holes = cluster.Ranges{{First: 0, End: 9}} }, MayLose},
		"stopped cleanly":              {func(s *scene) { s.nodes[2].Dirs[0].CleanShutdownEpoch = 7 }, MayLose},
	} {
		s := newScene()
		for id := 1; id <= 3; id++ {
			s.nodes[id].Replicas[0].LastTime, s.logs[id].LastTime = 60_000, 60_000
		}
		s.logs[2].End.Offset, s.logs[2].LastTime = 90, 59_500
		c.change(s)
		if got, err := AsOneCluster(t.Context(), verify.Options{}, logdir.Found{}, s.nodes[1:]); err != nil || got.Verdict != c.want {
			t.Errorf("%s: got %v and %v, want %v", name, got.Verdict, err, c.want)
		}
		if got, err := New(s.nodes[1:]); err != nil || got.Verdict != MayLose {
			t.Errorf("%s, for a repair: got %v and %v", name, got.Verdict, err)
		}
	}
}

func TestAnUncleanElectionThatOnlyServerPropertiesCouldAllowIsNamed(t *testing.T) {
	t.Parallel()
	outOfSync := func(s *scene) { s.logs[2].End.Offset, s.ISR = 90, []int32{1, 3} }
	for name, c := range map[string]struct {
		change func(*scene)
		named  bool
	}{
		"a short replica out of sync": {outOfSync, true},
		"the setting is known":        {func(s *scene) { outOfSync(s); s.topic.CleanElectionAssumed = false }, false},
		"the leader runs":             {func(s *scene) { outOfSync(s); s.run(1) }, false},
		"it lacks nothing":            {func(s *scene) { s.ISR = []int32{1, 3} }, false},
	} {
		s := newScene()
		s.topic.CleanElectionAssumed = true
		c.change(s)
		verdict, err := New(s.nodes[1:])
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(verdict.NotChecked, " "); strings.Contains(got, "may come to lead t-0") != c.named {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
