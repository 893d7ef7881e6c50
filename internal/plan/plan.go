// Package plan is the format of a repair plan. `kseg help apply` lists the files of its directory.
//
// plan.json is a Plan, under the JSON names of these types.
//
// Version 1 has notes on the losses, and logDirs. Each of those has its steps, and the unchanged files that they rest
// on. A step has an action, a path, a reason, and the old and the new file's kind, size and Checksum.
//
// Version 2 is made from inventories, and has a Cluster in place of steps. apply checks that a node's logs end where
// its inventory says, and then writes a plan of version 1 for it. Beside plan.json are:
//
//	metadata/     the new metadata log
//	replicas/N/   the segments of node N that fill a leader's holes
//	parts/N.json  node N's recovery.Part: each replica's leader, and where it is cut
//	node-N/       node N's plan of version 1, once apply has run for it
package plan

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"kseg/internal/sparse"
)

// The versions of the format: for a plan of steps, and for one with a Cluster. A change that an older kseg would
// misread needs a new version.
const (
	Version        = 1
	ClusterVersion = 2
)

const (
	// FileName is in the plan's directory.
	FileName = "plan.json"
	// UnfinishedName is in a log directory while a plan changes it. A broker does not start beside it.
	UnfinishedName = "kseg.unfinished"
	// PlanPathName is the file in UnfinishedName that has the path of the plan.
	PlanPathName = "plan"
	// LockName is the file that a broker locks in each of its log directories.
	LockName = ".lock"
)

// Plan is the changes to one node's log directories.
type Plan struct {
	Version int `json:"version"`
	// Notes say what is lost, for a person who reads the plan.
	Notes   []string `json:"notes,omitempty"`
	LogDirs []LogDir `json:"logDirs,omitempty"`
	Cluster *Cluster `json:"cluster,omitempty"`
}

// OfSeveralNodes reports whether the steps are for more than one node.
func (p *Plan) OfSeveralNodes() bool {
	return slices.ContainsFunc(p.LogDirs, func(dir LogDir) bool { return dir.NodeID != p.LogDirs[0].NodeID })
}

// LogDir is the changes to one log directory. Its paths have slashes, and are the paths before any renaming.
type LogDir struct {
	// Source is the path that repair was given. Absolute is the same path from the root, and Relative from the plan's
	// directory. Both are empty for an archive or a bucket.
	Source   string `json:"source"`
	Absolute string `json:"absolute,omitempty"`
	Relative string `json:"relative,omitempty"`
	// NodeID is -1 if it is not known.
	NodeID int32 `json:"nodeId"`
	// HadLock says that LockName was there, as it is after a crash.
	HadLock bool   `json:"hadLock"`
	Steps   []Step `json:"steps"`
	// Unchanged are the other files that the plan depends on. A nil one must not exist.
	Unchanged map[string]*Content `json:"unchanged"`
}

// Action is what a step does.
type Action string

// The actions.
const (
	Add          Action = "add"
	Replace      Action = "replace"
	SetAside     Action = "set-aside"
	Rename       Action = "rename"
	AddDirectory Action = "add-directory"
)

// Step is one change. No two have the same Path, and no Rename has the Path of an Add or a Replace for its To.
type Step struct {
	Action Action `json:"action"`
	Path   string `json:"path"`
	To     string `json:"to,omitempty"`
	// Old is what the log directory has at Path, and New the plan's file for it. Each may be nil.
	Old *Content `json:"old,omitempty"`
	New *Content `json:"new,omitempty"`
	// Modified is the new file's time, which retention may use.
	Modified time.Time `json:"modified,omitzero"`
	Reason   string    `json:"reason,omitempty"`
}

// Kind is the type of a directory entry.
type Kind string

// The kinds. Other is a pipe, a socket or a device.
const (
	File      Kind = "file"
	Directory Kind = "directory"
	Link      Kind = "link"
	Other     Kind = "other"
)

// KindOf is the kind of an entry with this mode.
func KindOf(mode fs.FileMode) Kind {
	switch mode.Type() {
	case 0:
		return File
	case fs.ModeDir:
		return Directory
	case fs.ModeSymlink:
		return Link
	}
	return Other
}

// Content identifies a file or directory, to check that it has not changed.
type Content struct {
	Kind Kind `json:"kind"`
	// Size is the size of a file, or of the files in a directory. It is -1 if it is not checked.
	Size int64 `json:"size"`
	// Checksum is empty for a file that is checked only by its size.
	Checksum string `json:"checksum,omitempty"`
}

// Checksum is one CRC-32C, in 8 hex digits, over each 4 KiB page of a file that is not all zeros, each after its
// position as 8 big-endian bytes. So a hole need not be read: dataEnd is where the hole at the file's end begins.
func Checksum(ctx context.Context, file io.ReaderAt, dataEnd int64) (string, error) {
	sum, at := crc32.New(crc32.MakeTable(crc32.Castagnoli)), make([]byte, 8)
	err := sparse.EachDataRun(ctx, file, dataEnd, func(position int64, run []byte) error {
		for page := range slices.Chunk(run, sparse.PageSize) {
			binary.BigEndian.PutUint64(at, uint64(position))
			sum.Write(at)
			sum.Write(page)
			position += sparse.PageSize
		}
		return nil
	})
	return fmt.Sprintf("%08x", sum.Sum32()), err
}

// NewFilePath is where the plan has the new file for a step's path. logDir is a position in Plan.LogDirs.
func NewFilePath(logDir int, step string) string {
	return filepath.Join("files", strconv.Itoa(logDir+1), filepath.FromSlash(step))
}

// AsideDirName is the directory of the plan that takes what is replaced or set aside.
const AsideDirName = "aside"

// OldFilePath is where the plan keeps what a step has replaced or set aside.
func OldFilePath(logDir int, step string) string {
	return filepath.Join(AsideDirName, strconv.Itoa(logDir+1), filepath.FromSlash(step))
}

// Read reads the plan in a directory.
func Read(dir string) (*Plan, error) {
	name := filepath.Join(dir, FileName)
	data, err := os.ReadFile(name)
	if _, noScript := os.Stat(filepath.Join(dir, "apply.sh")); errors.Is(err, fs.ErrNotExist) && noScript == nil {
		return nil, fmt.Errorf("%s: has no %s; if an earlier kseg wrote this plan, run its apply.sh or undo.sh", dir, FileName)
	}
	if err != nil {
		return nil, err
	}
	var p Plan
	err = json.Unmarshal(data, &p)
	if p.Version > ClusterVersion {
		return nil, fmt.Errorf("%s: has format version %d, and this kseg knows only those up to %d; use the kseg that wrote it", name, p.Version, ClusterVersion)
	}
	if err == nil {
		err = p.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: is damaged, or not a plan: %w", name, err)
	}
	return &p, nil
}

func (p *Plan) validate() error {
	if p.Cluster != nil && p.Version == ClusterVersion {
		for name, content := range p.Cluster.Files {
			if content == nil || !fs.ValidPath(name) || !filepath.IsLocal(name) {
				return fmt.Errorf("the file %q is not valid", name)
			}
		}
		return nil
	}
	if p.Version != Version || p.Cluster != nil || len(p.LogDirs) == 0 {
		return errors.New("it has no version, or no log directory")
	}
	for _, dir := range p.LogDirs {
		for _, s := range dir.Steps {
			has := [...]bool{s.Old != nil, s.New != nil, s.To != ""}
			wants, known := map[Action][3]bool{
				Add: {false, true, false}, Replace: {true, true, false}, SetAside: {true, false, false}, Rename: {true, false, true}, AddDirectory: {},
			}[s.Action]
			if !known || has != wants || !isInLogDir(s.Path) || s.To != "" && (!isInLogDir(s.To) || path.Dir(s.To) != path.Dir(s.Path)) {
				return fmt.Errorf("the step %q for %q is not valid", s.Action, s.Path)
			}
		}
	}
	return nil
}

// isInLogDir reports whether a path is an entry of a log directory, or of one of its directories.
func isInLogDir(name string) bool {
	return fs.ValidPath(name) && filepath.IsLocal(name) && name != "." && path.Dir(path.Dir(name)) == "."
}
