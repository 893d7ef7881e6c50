package metadata

import (
	"net"
	"strconv"

	"kseg/decode/schema"
	"kseg/internal/kafka"
)

// Listener is an address that a node has advertised.
type Listener struct {
	Name, Host string
	Port       int
}

// Address is HOST:PORT.
func (l Listener) Address() string { return net.JoinHostPort(l.Host, strconv.Itoa(l.Port)) }

// Broker is a broker's registration.
type Broker struct {
	ID int32
	// Epoch is the offset at which it registered.
	Epoch     int64
	Listeners []Listener
	// Rack is empty if it has none.
	Rack                 string
	Fenced, ShuttingDown bool
	// Directories are its log directories that are online.
	Directories []kafka.UUID
	// MaxLevels has the highest level that it supports of each feature.
	MaxLevels map[string]int16
	// Migrating says that it still runs in ZooKeeper mode.
	Migrating bool
}

// Controller is a controller's registration.
type Controller struct {
	ID        int32
	Listeners []Listener
	// MaxLevels has the highest level that it supports of each feature.
	MaxLevels map[string]int16
}

func maxLevelsOf(r *schema.Value) map[string]int16 {
	levels := map[string]int16{}
	for _, item := range r.Field("features").Items {
		levels[textOf(&item, "name")] = int16(item.Field("maxSupportedVersion").Int)
	}
	return levels
}

func listenersOf(r *schema.Value) []Listener {
	var listeners []Listener
	for _, item := range r.Field("endPoints").Items {
		listeners = append(listeners, Listener{textOf(&item, "name"), textOf(&item, "host"), int(item.Field("port").Int)})
	}
	return listeners
}

func nodeSubject(kind SubjectKind, id int32) Subject {
	return Subject{Kind: kind, Name: strconv.Itoa(int(id))}
}

func addressValue(listeners []Listener) Value {
	if len(listeners) == 0 {
		return Text("")
	}
	return Text(listeners[0].Address())
}

func (d *delta) registerBroker(r *schema.Value) {
	b := &Broker{
		ID: int32(r.Field("brokerId").Int), Epoch: r.Field("brokerEpoch").Int, Listeners: listenersOf(r), Rack: textOf(r, "rack"),
		Fenced: r.Field("fenced").Int != 0, ShuttingDown: r.Field("inControlledShutdown").Int != 0, Directories: idsOf(r.Field("logDirs")),
		MaxLevels: maxLevelsOf(r), Migrating: r.Field("isMigratingZkBroker").Int != 0,
	}
	subject := nodeSubject(BrokerSubject, b.ID)
	d.noteChange(subject, "registered", None(), addressValue(b.Listeners))
	if old := d.brokers[b.ID]; old != nil {
		d.noteChange(subject, "fenced", boolValue(old.Fenced), boolValue(b.Fenced))
	}
	d.brokers[b.ID] = b
}

func (d *delta) unregisterBroker(r *schema.Value) {
	id, from := int32(r.Field("brokerId").Int), Unknown()
	if old := d.brokers[id]; old != nil {
		from = addressValue(old.Listeners)
	}
	d.noteChange(nodeSubject(BrokerSubject, id), "unregistered", from, None())
	delete(d.brokers, id)
}

// brokerChange is a change of a broker's registration. As in Kafka, fence is 1 to fence, -1 to unfence and 0 to leave
// alone. Empty directories leave those alone.
type brokerChange struct {
	id, fence      int64
	startsShutdown bool
	directories    []kafka.UUID
}

func (d *delta) changeBroker(change brokerChange) {
	b := d.brokers[int32(change.id)]
	if b == nil && d.nextSnapshot == nil {
		d.contradiction = "it changes a broker that is not registered"
		return
	}
	if b == nil {
		// The controller writes only fields that change, so the earlier value was the opposite.
		b = &Broker{ID: int32(change.id), Fenced: change.fence < 0}
	}
	subject := nodeSubject(BrokerSubject, b.ID)
	if change.fence != 0 {
		d.noteChange(subject, "fenced", boolValue(b.Fenced), boolValue(change.fence > 0))
		b.Fenced = change.fence > 0
	}
	if change.startsShutdown {
		d.noteChange(subject, "shuttingDown", boolValue(b.ShuttingDown), boolValue(true))
		b.ShuttingDown = true
	}
	if len(change.directories) > 0 {
		d.noteChange(subject, "directories", idsValue(b.Directories), idsValue(change.directories))
		b.Directories = change.directories
	}
}

func (d *delta) registerController(r *schema.Value) {
	c := &Controller{int32(r.Field("controllerId").Int), listenersOf(r), maxLevelsOf(r)}
	d.noteChange(nodeSubject(ControllerSubject, c.ID), "registered", None(), addressValue(c.Listeners))
	d.controllers[c.ID] = c
}

func (d *delta) unregisterController(r *schema.Value) {
	id, from := int32(r.Field("controllerId").Int), Unknown()
	if old := d.controllers[id]; old != nil {
		from = addressValue(old.Listeners)
	}
	d.noteChange(nodeSubject(ControllerSubject, id), "unregistered", from, None())
	delete(d.controllers, id)
}

// KRaftVersion is the one feature whose level a control record gives.
const KRaftVersion = "kraft.version"

func (d *delta) setFeature(name string, level int16) {
	d.needs.addLevel(name, level)
	from := d.missingValue()
	if old, set := d.features[name]; set {
		from = Text(strconv.Itoa(int(old.Level)))
	}
	to := Text(strconv.Itoa(int(level)))
	if d.features[name] = (Feature{name, level}); level == 0 {
		to = None()
		delete(d.features, name)
	}
	d.noteChange(Subject{Kind: FeatureSubject, Name: name}, "level", from, to)
}
