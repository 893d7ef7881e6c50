package load

import (
	"fmt"
	"io/fs"
	"slices"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/plan"
	"kseg/internal/sidefile"
	"kseg/internal/store"
)

// owner is a file's user and group.
type owner struct{ user, group uint32 }

// diskState is the state of a file system.
type diskState struct {
	freeBytes          int64
	readOnly, noInodes bool
}

// roomToStart and roomForPartition are the free bytes that a start needs. It writes the checkpoints and some metadata
// records, and may write a few blocks in each partition.
const roomToStart, roomForPartition = 64 << 10, 8 << 10

// checkMachine reports what would stop the broker on a log directory's local disk: no free space, and files that the
// directory's owner cannot use.
func (n *node) checkMachine(d *logDir) {
	info, err := d.Files.Stat(d.Path)
	if err != nil {
		return
	}
	if broker, local := ownerOf(info); local {
		n.checkDisk(d, broker, diskStateOf(d.Path))
	}
}

func (n *node) checkDisk(d *logDir, broker owner, state diskState) {
	needed := int64(roomToStart + roomForPartition*len(d.PartitionDirs))
	full := state.freeBytes < needed || state.noInodes
	// root may write any file.
	if state.readOnly || broker.user == 0 && !full {
		return
	}
	denied, writable := n.deniedFiles(d, broker)
	// A copy that nobody may write is being kept as evidence, and no broker starts on it.
	if !writable {
		return
	}
	if len(denied) > 0 && broker.user != 0 {
		message := fmt.Sprintf("User %d, who owns the log directory, lacks the permissions that the broker needs for this", broker.user)
		if len(denied) > 1 {
			message += fmt.Sprintf(" and %d more", len(denied)-1)
		}
		n.addBlocker(finding.New(finding.PermissionDenied, denied[0], message+"."))
	}
	if state.noInodes {
		n.addBlocker(finding.New(finding.NoRoom, d.Path, "The disk has no free inode, so the broker can create no file."))
	} else if full {
		n.addBlocker(finding.New(finding.NoRoom, d.Path, fmt.Sprintf("The disk has %d KiB free, and the start needs about %d KiB.", state.freeBytes>>10, needed>>10)))
	}
}

// Permissions, as in the last digit of a mode.
const mayRead, mayWrite, mayEnter fs.FileMode = 4, 2, 1

// deniedFiles lists what the broker cannot use. writable says that some segment can be written by someone.
func (n *node) deniedFiles(d *logDir, broker owner) (denied []string, writable bool) {
	check := func(path string, needs fs.FileMode) (mode fs.FileMode) {
		// The caller's checks report a file that is gone or cannot be reached.
		info, err := d.Files.Stat(path)
		if err != nil {
			return 0
		}
		// A file that a plan has yet to write has no owner.
		if of, local := ownerOf(info); !local {
			return 0
		} else if broker.permissions(of, info.Mode())&needs != needs {
			denied = append(denied, path)
		}
		return info.Mode()
	}
	check(d.Path, mayRead|mayWrite|mayEnter)
	check(store.Join(d.Path, plan.LockName), mayRead|mayWrite)
	check(d.meta.Path, mayRead)
	if d.Bootstrap != "" {
		check(d.Bootstrap, mayRead)
	}
	for _, which := range sidefile.Checkpoints {
		check(d.Checkpoint(which).Path, mayRead)
	}
	for _, dirName := range d.PartitionDirs {
		check(store.Join(d.Path, dirName), mayRead|mayWrite|mayEnter)
		p, _ := n.partitionDir(d, dirName)
		if p == nil {
			continue
		}
		for _, name := range p.FileNames() {
			// The broker replaces its other files by renaming.
			parsed := format.ParseFileName(name)
			if parsed.State != format.Live || parsed.Kind != format.LogFile && !slices.Contains(logdir.IndexKinds[:], parsed.Kind) {
				check(p.FilePath(name), mayRead)
			} else if check(p.FilePath(name), mayRead|mayWrite)&0o222 != 0 {
				writable = true
			}
		}
	}
	return denied, writable
}

// permissions gives what a user may do with a file. The user is assumed to be only in the log directory's group.
func (o owner) permissions(file owner, mode fs.FileMode) fs.FileMode {
	switch {
	case o.user == file.user:
		return mode >> 6 & 7
	case o.group == file.group:
		return mode >> 3 & 7
	}
	return mode & 7
}

// blockEmptyDir reports, once, a log directory that has no meta.properties and no partition.
func (n *node) blockEmptyDir(path string) {
	if !slices.ContainsFunc(n.Blockers, func(b Blocker) bool { return store.RealPath(b.File) == store.RealPath(path) }) {
		n.addBlocker(finding.New(finding.LogDirEmpty, path, "The log directory is empty or not there, as when its disk is not mounted. The broker treats it as not formatted."))
	}
}

// blockIfNameTaken adds a blocker, and returns true, if something else has the name of a directory that the broker
// must create.
func (n *node) blockIfNameTaken(d *logDir, name string) bool {
	if _, taken := slices.BinarySearch(d.nonDirectories(), name); !taken {
		return false
	}
	path, what := store.Join(d.Path, name), "a file"
	if _, err := d.Files.Stat(path); err != nil {
		what = "a link that leads nowhere"
	}
	f := finding.New(finding.NotADirectory, path, "This is "+what+", so the broker can neither load the partition nor create it.")
	parsed, _ := format.ParseDirName(name)
	f.Topic, f.Partition = parsed.Topic, parsed.Partition
	n.addBlocker(f)
	return true
}
