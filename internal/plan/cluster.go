package plan

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Cluster is a plan that was made from inventories. It has no steps: each node works out its own from its part.
type Cluster struct {
	ID string `json:"id"`
	// MetadataReason says where the new metadata log comes from.
	MetadataReason string `json:"metadataReason"`
	// These are repair's --kafka-version, --startup-only and --lost-marker. The last has outcomes by transaction name.
	KafkaVersion string            `json:"kafkaVersion,omitempty"`
	StartupOnly  bool              `json:"startupOnly,omitempty"`
	LostMarkers  map[string]string `json:"lostMarkers,omitempty"`
	// Files has all other files of the plan, by their paths with slashes.
	Files map[string]*Content `json:"files"`
}

// MetadataDirName is the directory of a Cluster with the files of the new metadata log.
const MetadataDirName = "metadata"

// DonorsDirName is the directory of a Cluster with segments that fill holes, in a log directory for each node that gives some.
const DonorsDirName = "replicas"

const partPathFormat = "parts/%d.json"

// PartFile is the file of a Cluster with one node's part.
func PartFile(node int32) string { return fmt.Sprintf(partPathFormat, node) }

// StepsDirName is the directory of a Cluster in which a node gets its plan of steps.
func StepsDirName(node int32) string { return fmt.Sprintf("node-%d", node) }

// NodeIDs lists the ids of the nodes that have a part, in order.
func (c *Cluster) NodeIDs() (ids []int32) {
	for name := range c.Files {
		var id int32
		if _, err := fmt.Sscanf(name, partPathFormat, &id); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// maxPartBytes is several times what a node with 200,000 replicas needs.
const maxPartBytes = 256 << 20

// ReadPart checks and reads a node's PartFile. No other file in Files is held in memory.
func (c *Cluster) ReadPart(ctx context.Context, dir string, node int32) ([]byte, error) {
	name := PartFile(node)
	if want := c.Files[name]; want != nil && want.Size > maxPartBytes {
		return nil, fmt.Errorf("%s: holds over %d MiB, far more than a node's part of a plan", filepath.Join(dir, name), maxPartBytes>>20)
	}
	if err := c.CheckFile(ctx, dir, name); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, name))
}

// CheckFile checks that one of Files is as it was written, in the plan's directory dir.
func (c *Cluster) CheckFile(ctx context.Context, dir, name string) error {
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	sum, err := Checksum(ctx, file, info.Size())
	if want := c.Files[name]; err == nil && (want == nil || *want != Content{File, info.Size(), sum}) {
		return fmt.Errorf("%s: is not as kseg repair wrote it; copy the plan again", file.Name())
	}
	return err
}
