package inventory

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"kseg/internal/broker/load"
	"kseg/internal/broker/release"
	"kseg/internal/broker/settings"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/replay/groups"
	"kseg/internal/replay/metadata"
	"kseg/internal/walk"
)

// readMetadata replays the metadata log in dir, which may be nil. It drops the findings, which verify has made too.
func readMetadata(ctx context.Context, options walk.Options, startup load.Startup, dir *logdir.LogDir) (*Metadata, error) {
	if dir == nil {
		return nil, nil
	}
	p, err := dir.Partition(cluster.MetadataDirName)
	if err != nil {
		return nil, err
	}
	return replayMetadata(ctx, options, startup, p)
}

func replayMetadata(ctx context.Context, options walk.Options, startup load.Startup, p *logdir.Partition) (*Metadata, error) {
	m, topics := &Metadata{LastChangeOffset: -1}, metadata.NewTopicHistory()
	state, err := metadata.ReadLog(ctx, options, p, metadata.Request{Reporter: finding.Discard{}, OnChange: func(c metadata.Change) error {
		m.noteChange(c)
		return topics.Add(c)
	}})
	if err != nil {
		return nil, err
	}
	m.Incomplete, m.DeletedTopicIDs = state.Incomplete, metadata.IDStrings(slices.Collect(maps.Keys(topics.Deleted)))
	slices.Sort(m.DeletedTopicIDs)
	m.NextProducerID, m.SnapshotEnd = state.NextProducerID, p.KRaftSnapshotEnd()
	m.TracksELR = slices.ContainsFunc(state.Features(), func(f metadata.Feature) bool { return f.Name == release.ELRVersion })
	for _, id := range state.Voters {
		voter := Voter{ID: id}
		if directory := state.VoterDirectories[id]; !directory.Reserved() {
			voter.DirectoryID = directory.String()
		}
		m.Voters = append(m.Voters, voter)
	}
	for _, b := range state.Brokers() {
		m.Brokers = append(m.Brokers, Broker{b.ID, b.Epoch, metadata.IDStrings(b.Directories)})
	}
	for _, t := range state.Topics() {
		m.Topics = append(m.Topics, topicOf(state.Image, startup, t, topics.Created[t.ID].Offset))
	}
	return m, nil
}

func topicOf(image *metadata.Image, startup load.Startup, t *metadata.Topic, created int64) Topic {
	// This log decides the elections if this node becomes the controller, with its own static settings.
	setting := func(name string) string {
		return settings.Layers{Image: image, Topic: t.Name, Node: -1, ServerProperties: map[string]string{name: startup.Setting(name)}}.Text(name)
	}
	// The controller refuses a value that is no number, and the default is 1.
	minISR, _ := strconv.Atoi(setting("min.insync.replicas"))
	unclean := setting(settings.UncleanElection)
	topic := Topic{
		Name: t.Name, ID: t.ID.String(), CreatedAtOffset: created, MinISR: max(1, minISR),
		UncleanElection: strings.EqualFold(unclean, "true"), CleanElectionAssumed: unclean == "" && len(startup.Properties) == 0,
	}
	for _, p := range t.Partitions() {
		topic.Partitions = append(topic.Partitions, Assignment{p.Number, p.Leader, p.Replicas, p.ISR, p.ELR, p.LastKnownELR})
	}
	return topic
}

// noteChange updates Events and LastChangeOffset. It records no address, principal or user.
func (m *Metadata) noteChange(c metadata.Change) {
	add := func(kind, what, subject string) { m.Events = AddEvent(m.Events, c.Timestamp, kind, what, subject) }
	name, to := c.Subject.Name, c.To.Text
	switch kind := c.Subject.Kind; {
	case kind == metadata.PartitionSubject && c.What == "leader" && to == "-1":
		add("election", "no leader", name)
	case kind == metadata.PartitionSubject && c.What == "leader":
		add("election", "node "+to+" elected", name)
	case kind == metadata.PartitionSubject && c.What == "election":
		add("election", "unclean election", name)
	case kind == metadata.QuorumSubject && c.What == "leader":
		add("election", "node "+to+" leads the quorum", name)
	case kind == metadata.PartitionSubject, kind == metadata.QuorumSubject, kind == metadata.ControllerSubject:
	case kind == metadata.BrokerSubject && c.What == "fenced":
		add("fencing", map[string]string{"true": "fenced", "false": "unfenced"}[to], "node "+name)
	case kind == metadata.BrokerSubject && !strings.Contains(c.What, "."):
		add("broker", strings.NewReplacer("shuttingDown", "shutting down", "directories", "log directory offline").Replace(c.What), "node "+name)
	default:
		m.LastChangeOffset = c.Offset
		switch {
		case kind == metadata.TopicSubject && c.What == "deleted":
			add("deletion", "topic deleted", name)
		case kind == metadata.TopicSubject && c.What == "created":
			add("creation", "topic created", name)
		case kind == metadata.ACLSubject, kind == metadata.QuotaSubject, kind == metadata.UserSubject:
			add("setting", "access changed", string(kind))
		case kind == metadata.FeatureSubject:
			add("setting", "feature level set", name+"="+to)
		case kind == metadata.TopicSubject && c.To.Kind == metadata.TextValue:
			add("setting", c.What+" set to "+to, name)
		default:
			add("setting", c.What+" changed", strings.TrimSpace(string(kind)+" "+name))
		}
	}
}

// AddEvent adds a subject to an event of the same second, or else a new event. It keeps the latest events.
func AddEvent(events []Event, time int64, kind, what, subject string) []Event {
	const kept, named, searched = 1000, 4, 256
	for i := len(events) - 1; i >= max(0, len(events)-searched) && events[i].Time/1000 == time/1000; i-- {
		e := &events[i]
		if e.What != what {
			// A subject is not added to an earlier event if a different event has happened to it since.
			if slices.Contains(e.Subjects, subject) {
				break
			}
			continue
		}
		if !slices.Contains(e.Subjects, subject) {
			if e.Count++; len(e.Subjects) < named {
				e.Subjects = append(e.Subjects, subject)
			}
		}
		return events
	}
	return append(events[max(0, len(events)-kept+1):], Event{time, kind, what, []string{subject}, 1})
}

// readClients replays the groups for their events and the share groups' commits. It records no member or host, and
// leaves out a commit's metadata.
func readClients(ctx context.Context, options walk.Options, found logdir.Found, transactions []Transaction) (*Clients, error) {
	clients := &Clients{Transactions: transactions, Events: map[int32][]Event{}}
	state, err := groups.Read(ctx, options, found, &groups.Request{Reporter: finding.Discard{}})
	if errors.Is(err, groups.ErrNoLog) {
		return clients, nil
	} else if err != nil {
		return nil, err
	}
	for _, g := range state.Groups {
		for _, c := range g.Commits {
			if !c.EarlierTopic && g.Type == groups.Share {
				clients.Commits = append(clients.Commits, Commit{g.Name, g.Source.Partition.Number, c.Topic, c.Number, c.Offset})
			}
		}
	}
	history, err := groups.Read(ctx, options, found, &groups.Request{Reporter: finding.Discard{}, History: true})
	if err != nil {
		return nil, err
	}
	for _, c := range history.Changes {
		number := c.Source.Partition.Number
		switch c.Event {
		case groups.Rebalance:
			clients.Events[number] = AddEvent(clients.Events[number], c.Timestamp, "rebalance", "group rebalanced", c.Group)
		case groups.Deleted:
			clients.Events[number] = AddEvent(clients.Events[number], c.Timestamp, "deletion", "group deleted", c.Group)
		}
	}
	return clients, nil
}
