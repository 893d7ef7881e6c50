// Package metadata follows Kafka's MetadataLoader: it replays a snapshot
// and then the metadata log into an Image of topics, brokers, settings, ACLs,
// quotas and users. It keeps no secret that it reads.
package metadata

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"kseg/decode/schema"
	"kseg/internal/kafka"
)

// Image is the cluster's metadata at one offset.
type Image struct {
	// NextProducerID is the first id that the controller has not handed out.
	NextProducerID int64

	topics     map[string]*Topic
	topicsByID map[kafka.UUID]*Topic
	// settings has each resource's dynamic settings, in order of name.
	settings    map[Resource][]Setting
	brokers     map[int32]*Broker
	controllers map[int32]*Controller
	features    map[string]Feature
	acls        map[kafka.UUID]ACL
	quotas      map[quotaKey]Quota
	users       map[credentialKey]User
}

// NewImage makes the image of an empty cluster.
func NewImage() *Image {
	return &Image{
		topics: map[string]*Topic{}, topicsByID: map[kafka.UUID]*Topic{}, settings: map[Resource][]Setting{},
		brokers: map[int32]*Broker{}, controllers: map[int32]*Controller{}, features: map[string]Feature{},
		acls: map[kafka.UUID]ACL{}, quotas: map[quotaKey]Quota{}, users: map[credentialKey]User{},
	}
}

// Topic finds a topic by its name, or returns nil.
func (m *Image) Topic(name string) *Topic { return m.topics[name] }

// TopicID is the id of the topic with a name, or empty. The id of the metadata log is in no image, and is always known.
func (m *Image) TopicID(name string) string {
	if schema.Topic(name) == schema.Metadata {
		return kafka.MetadataTopicID
	}
	if t := m.topics[name]; t != nil {
		return t.ID.String()
	}
	return ""
}

// TopicByID finds a topic by its id, or returns nil.
func (m *Image) TopicByID(id kafka.UUID) *Topic { return m.topicsByID[id] }

// Topics lists the topics by name.
func (m *Image) Topics() []*Topic {
	return slices.SortedFunc(maps.Values(m.topics), func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) })
}

// Partition finds a partition, or returns nil.
func (m *Image) Partition(topic string, number int32) *Partition {
	if t := m.topics[topic]; t != nil {
		return t.Partition(number)
	}
	return nil
}

// Leader is the node that leads a partition, or -1 if none does or there is no such partition.
func (m *Image) Leader(topic string, number int32) int32 {
	if p := m.Partition(topic, number); p != nil {
		return p.Leader
	}
	return NoLeader
}

// Setting finds one of a resource's own settings.
func (m *Image) Setting(owner Resource, name string) (Setting, bool) {
	if i, set := searchSettings(m.settings[owner], name); set {
		return m.settings[owner][i], true
	}
	return Setting{}, false
}

func searchSettings(settings []Setting, name string) (i int, found bool) {
	return slices.BinarySearchFunc(settings, name, func(s Setting, name string) int { return strings.Compare(s.Name, name) })
}

// Settings lists a resource's own settings by name.
func (m *Image) Settings(owner Resource) []Setting { return slices.Clone(m.settings[owner]) }

// Resources lists the resources that have settings, by type and name.
func (m *Image) Resources() []Resource {
	return slices.SortedFunc(maps.Keys(m.settings), func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	})
}

// Broker finds a registered broker, or returns nil.
func (m *Image) Broker(id int32) *Broker { return m.brokers[id] }

// Brokers lists the registered brokers by id.
func (m *Image) Brokers() []*Broker { return inKeyOrder(m.brokers) }

// Controller finds a registered controller, or returns nil.
func (m *Image) Controller(id int32) *Controller { return m.controllers[id] }

// Controllers lists the registered controllers by id.
func (m *Image) Controllers() []*Controller { return inKeyOrder(m.controllers) }

// Feature is a finalised feature's level.
type Feature struct {
	Name  string
	Level int16
}

// Features lists the features that are on, by name.
func (m *Image) Features() []Feature { return inKeyOrder(m.features) }

func inKeyOrder[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// OutOfSync reports whether a partition has a leader, and a node is not in its ISR.
func (m *Image) OutOfSync(topic string, number, node int32) bool {
	p := m.Partition(topic, number)
	return p != nil && node >= 0 && !p.Offline() && !slices.Contains(p.ISR, node)
}

// NoReplicaAheadOf reports whether a node is a partition's leader, its only replica or the only one in sync.
func (m *Image) NoReplicaAheadOf(topic string, number, node int32) bool {
	p, only := m.Partition(topic, number), []int32{node}
	return p != nil && node >= 0 && (p.Leader == node || slices.Equal(p.Replicas, only) || slices.Equal(p.ISR, only))
}
