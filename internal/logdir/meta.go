package logdir

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"kseg/internal/store"
)

// MetaName is the file that says whose a log directory is.
const MetaName = "meta.properties"

// Meta is a log directory's meta.properties.
type Meta struct {
	Path   string
	Exists bool
	// Version is 0 under ZooKeeper and 1 under KRaft.
	Version int
	// ClusterID and DirectoryID are empty, and NodeID -1, if the file does not give them.
	ClusterID, DirectoryID string
	NodeID                 int32
	// Err is why a broker could not read the file. The fields above still hold
	// what can be made out.
	Err error
}

// ReadMeta reads the directory's meta.properties.
func (d *LogDir) ReadMeta() Meta {
	path := store.Join(d.Path, MetaName)
	properties, err := d.Files.ReadProperties(path)
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			return Meta{Path: path, NodeID: -1}
		}
		return Meta{Path: path, Exists: true, NodeID: -1, Err: err}
	}
	meta := parseMeta(properties.Values)
	meta.Path, meta.Err = path, parseMeta(properties.AsJava).Err
	return meta
}

// parseMeta follows Kafka's MetaProperties.Builder.
func parseMeta(values map[string]string) Meta {
	meta := Meta{Exists: true, NodeID: -1, ClusterID: values["cluster.id"]}
	refuse := func(reason string) {
		if meta.Err == nil {
			meta.Err = &MalformedError{reason}
		}
	}
	if text, given := values["version"]; given {
		var err error
		if meta.Version, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || meta.Version < 0 || meta.Version > 1 {
			refuse("its version is neither 0 nor 1")
		}
	}
	idName := "node.id"
	if meta.Version == 0 && meta.Err == nil {
		idName = "broker.id"
	}
	if text, given := values[idName]; given {
		id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
		if err == nil {
			meta.NodeID = int32(id)
		}
		if err != nil || text != strings.TrimSpace(text) {
			refuse("its " + idName + " is not a number alone")
		}
	} else if meta.Version != 0 {
		refuse("it has no node.id")
	}
	if _, given := values["cluster.id"]; !given && meta.Version != 0 {
		refuse("it has no cluster.id")
	}
	if text, given := values["directory.id"]; given {
		id, err := base64.RawURLEncoding.DecodeString(strings.TrimSuffix(text, "=="))
		if err != nil || len(id) != 16 {
			refuse("its directory.id is not an id")
		} else {
			meta.DirectoryID = base64.RawURLEncoding.EncodeToString(id)
		}
	}
	return meta
}
