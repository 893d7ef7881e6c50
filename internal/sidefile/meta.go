package sidefile

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"kseg/internal/kafka"
)

// Identity says which cluster and node a log directory belongs to. What is not known is empty, or -1.
type Identity struct {
	ClusterID, DirectoryID string
	NodeID                 int32
}

// Or fills in what is not known from another identity.
func (i Identity) Or(other Identity) Identity {
	if i.NodeID < 0 {
		i.NodeID = other.NodeID
	}
	return Identity{cmp.Or(i.ClusterID, other.ClusterID), cmp.Or(i.DirectoryID, other.DirectoryID), i.NodeID}
}

// Meta is a log directory's meta.properties.
type Meta struct {
	Identity
	// Version is 0 under ZooKeeper and 1 under KRaft.
	Version int
}

// ParseMeta follows MetaProperties.Builder. With an error, it still gives the fields that can be read.
func ParseMeta(data []byte) (Meta, error) {
	properties, err := ParseProperties(data)
	meta, _ := parseMeta(properties.Values)
	if err == nil {
		_, err = parseMeta(properties.AsJava)
	}
	return meta, err
}

func parseMeta(values map[string]string) (meta Meta, malformed error) {
	meta.NodeID, meta.ClusterID = -1, values["cluster.id"]
	refuse := func(reason string) {
		if malformed == nil {
			malformed = &MalformedError{reason}
		}
	}
	if text, given := values["version"]; given {
		var err error
		if meta.Version, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || meta.Version < 0 || meta.Version > 1 {
			refuse("its version is neither 0 nor 1")
		}
	}
	idName := "node.id"
	if meta.Version == 0 && malformed == nil {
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
		if id, valid := kafka.ParseUUID(text); !valid {
			refuse("its directory.id is not an id")
		} else {
			meta.DirectoryID = id.String()
		}
	}
	return meta, malformed
}

// ParseMetaLenient takes the whole lines of a damaged meta.properties: one that is cut off may have lost a digit.
func ParseMetaLenient(text []byte) Meta {
	meta := Meta{Identity{NodeID: -1}, 1}
	if bytes.Contains(text, []byte("broker.id")) || bytes.Contains(text, []byte("version=0")) {
		meta.Version = 0
	}
	lines := regexp.MustCompile(`(?m)^(?:\x{feff})?[ \t]*(cluster|directory|node|broker)\.id[ \t]*[=:][ \t]*([\w-]+)[ \t]*\r?\n`)
	for _, match := range lines.FindAllSubmatch(text, -1) {
		value := string(match[2])
		_, isID := kafka.ParseUUID(value)
		number, err := strconv.ParseUint(value, 10, 31)
		switch name := string(match[1]); {
		case name == "cluster" && isID:
			meta.ClusterID = value
		case name == "directory" && isID:
			meta.DirectoryID = value
		case (name == "node" || name == "broker") && err == nil:
			meta.NodeID = int32(number)
		}
	}
	return meta
}

// EncodeMeta makes meta.properties.
func EncodeMeta(meta Meta) []byte {
	idName := [...]string{"broker.id", "node.id"}[meta.Version]
	text := fmt.Appendf(nil, "version=%d\ncluster.id=%s\n%s=%d\n", meta.Version, meta.ClusterID, idName, meta.NodeID)
	if meta.DirectoryID != "" {
		text = fmt.Appendf(text, "directory.id=%s\n", meta.DirectoryID)
	}
	return text
}
