package load

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"kseg/internal/broker/settings"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// Properties is a server.properties.
type Properties struct {
	Path   string
	Values map[string]string
}

// get gives the first of the settings that the file has. A config provider's variable counts as not set.
func (p *Properties) get(names ...string) (string, bool) {
	for _, name := range names {
		if text := strings.TrimSpace(p.Values[name]); text != "" {
			return text, !strings.Contains(text, "${")
		}
	}
	return "", false
}

// list is get for a setting whose items are separated by commas.
func (p *Properties) list(names ...string) (items []string) {
	if text, set := p.get(names...); set {
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// nodeID is -1 if the file gives none.
func (p *Properties) nodeID() int32 {
	text, _ := p.get("node.id", "broker.id")
	id, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return -1
	}
	return int32(id)
}

// assignProperties gives each file to its node. Among several nodes, the node id decides.
func assignProperties(files []Properties, nodes []*node) error {
	for _, file := range files {
		at := slices.IndexFunc(nodes, func(n *node) bool {
			return n.properties.Path == "" && (len(nodes) == 1 || n.NodeID >= 0 && n.NodeID == file.nodeID())
		})
		if at < 0 {
			return logdir.InputError(file.Path, errors.New("is for none of the given nodes; give whole log directories, and one file with its node.id for each node"))
		}
		nodes[at].properties = file
	}
	return nil
}

// settings gives a topic's settings on this node. The controller and settings.ReadFile have accepted each value.
func (n *node) settings(topic string) settings.Log {
	log, _ := settings.Layers{Image: n.Image, Topic: topic, Node: n.NodeID, ServerProperties: n.properties.Values}.Resolve()
	return log
}

func (n *node) propertiesFinding(format string, values ...any) finding.Finding {
	return finding.New(finding.ServerProperties, n.properties.Path, fmt.Sprintf(format, values...))
}

// checkProperties compares server.properties with the disks, as KafkaConfig and KafkaRaftServer do.
func (n *node) checkProperties() {
	file := &n.properties
	if file.Path == "" {
		if d := n.metadataDir(); d != nil && d != n.logDirs[0] && len(d.PartitionDirs) > 1 {
			n.addNotChecked("the order of log.dirs: the broker exits unless " + d.Path + ", which has the metadata log, is the first, " +
				"or is metadata.log.dir. --server-properties checks that.")
		}
		return
	}
	for _, names := range [][]string{{"node.id", "broker.id"}, {"process.roles"}, {"log.dirs", "log.dir"}} {
		if _, set := file.get(names...); !set {
			n.addNotChecked(names[0] + ": " + file.Path + " does not give it.")
		}
	}
	if id := file.nodeID(); n.NodeID < 0 {
		n.NodeID = id
	} else if id >= 0 && id != n.NodeID {
		n.addBlocker(n.propertiesFinding("It gives the node id %d, but the log directories are of node %d.", id, n.NodeID))
	}
	n.checkRoles()
	n.checkLogDirs()
}

func (n *node) checkRoles() {
	roles, voters := n.properties.list("process.roles"), n.properties.list("controller.quorum.voters")
	controller, id := slices.Contains(roles, "controller"), n.properties.nodeID()
	listed := slices.ContainsFunc(voters, func(voter string) bool { return strings.HasPrefix(voter, fmt.Sprint(id, "@")) })
	switch _, zooKeeper := n.properties.get("zookeeper.connect"); {
	case len(roles) == 0 && zooKeeper:
		n.addBlocker(n.propertiesFinding("It has no process.roles, so it is for ZooKeeper mode, but the log directories are of a KRaft node."))
	case len(roles) == 0:
	case slices.ContainsFunc(roles, func(role string) bool { return role != "broker" && role != "controller" }):
		n.addBlocker(n.propertiesFinding("process.roles may only have broker and controller."))
	case !controller && n.metadataLoader != nil && slices.Equal(n.metadataLoader.KnownVoters(), []int32{n.NodeID}):
		n.addBlocker(n.propertiesFinding("process.roles lacks controller, but node %d is the cluster's only one.", n.NodeID))
	case len(voters) > 0 && id >= 0 && listed != controller:
		n.addBlocker(n.propertiesFinding("controller.quorum.voters must have node %d if process.roles has controller, and not otherwise.", id))
	case !slices.Contains(roles, "broker") && slices.ContainsFunc(n.logDirs, (*logDir).hasPartitions):
		n.report(n.propertiesFinding("process.roles lacks broker, so the node serves none of its partitions.").With(finding.NotServed))
		for _, d := range n.logDirs {
			d.notServed = true
		}
	}
}

func (d *logDir) hasPartitions() bool {
	return slices.ContainsFunc(d.PartitionDirs, func(name string) bool { return name != cluster.MetadataDirName })
}

// checkLogDirs compares log.dirs and metadata.log.dir with the directories that were given.
func (n *node) checkLogDirs() {
	served := n.properties.list("log.dirs", "log.dir")
	if len(served) == 0 {
		return
	}
	// The broker wants the metadata log in the first path.
	var paths []string
	for _, path := range append(n.properties.list("metadata.log.dir"), served...) {
		if path = filepath.Clean(path); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	dirs, inPlace := matchDirs(paths, n.logDirs)
	if !inPlace && slices.Contains(dirs, nil) && slices.ContainsFunc(n.logDirs, func(d *logDir) bool { return !slices.Contains(dirs, d) }) {
		n.addNotChecked("log.dirs: kseg cannot tell which of " + joinFirstFew(n.Dirs) + " is which of its paths. Give the copies the same names.")
		return
	}
	for i, path := range paths {
		switch {
		case dirs[i] != nil:
		case inPlace && !n.logDirs[0].Files.Exists(store.Join(path, sidefile.MetaName)):
			n.blockEmptyDir(path)
		default:
			n.missingDirs = append(n.missingDirs, path)
		}
	}
	for _, d := range n.logDirs {
		at := slices.Index(dirs, d)
		inLogDirs := at >= 0 && slices.ContainsFunc(served, func(path string) bool { return filepath.Clean(path) == paths[at] })
		switch {
		case d == n.metadataDir() && at > 0:
			n.addBlocker(n.propertiesFinding("The metadata log is in %s, but the broker wants it in %s: metadata.log.dir, or else the first of log.dirs.", d.Path, paths[0]))
		case d == n.metadataDir() && at < 0, !inLogDirs && d.hasPartitions():
			n.report(n.propertiesFinding("log.dirs lacks %s, so the broker starts without the logs that are there.", d.Path).With(finding.NotServed))
			d.notServed = true
		}
	}
}

// matchDirs gives the directory, or nil, for each path. inPlace says that some directories are at exactly those paths.
// Otherwise the directories are copies, or are mounted elsewhere, and are matched by the ends of their paths.
func matchDirs(paths []string, given []*logDir) (dirs []*logDir, inPlace bool) {
	dirs = make([]*logDir, len(paths))
	for i, path := range paths {
		if at := slices.IndexFunc(given, func(d *logDir) bool { return store.RealPath(d.Path) == store.RealPath(path) }); at >= 0 {
			dirs[i], inPlace = given[at], true
		}
	}
	if inPlace {
		return dirs, true
	}
	left := slices.Clone(given)
	for i, path := range paths {
		for _, d := range given {
			shared := commonSuffixLength(path, d.Path)
			rivalled := slices.ContainsFunc(given, func(other *logDir) bool { return other != d && commonSuffixLength(path, other.Path) >= shared }) ||
				slices.ContainsFunc(paths, func(other string) bool { return other != path && commonSuffixLength(other, d.Path) >= shared })
			if !rivalled {
				dirs[i], left = d, slices.DeleteFunc(left, func(other *logDir) bool { return other == d })
			}
		}
	}
	if len(left) == 1 && len(paths) == len(given) {
		dirs[slices.Index(dirs, nil)] = left[0]
	}
	return dirs, false
}

// commonSuffixLength counts the last elements that two paths have in common.
func commonSuffixLength(path, given string) (count int) {
	a, b := strings.Split(filepath.ToSlash(path), "/"), strings.Split(filepath.ToSlash(store.Absolute(given)), "/")
	for count < min(len(a), len(b)) && a[len(a)-1-count] == b[len(b)-1-count] {
		count++
	}
	return count
}
