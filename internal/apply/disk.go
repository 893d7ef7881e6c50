package apply

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// Disk has every operation that changes a file system, so that a test can fail each.
type Disk interface {
	// Create makes a file that is not there yet. Mkdir and Create give access to the user alone.
	Create(path string) (File, error)
	Mkdir(path string) error
	// Symlink makes a link at path.
	Symlink(target, path string) error
	// Rename fails with EXDEV between disks.
	Rename(from, to string) error
	// Remove removes a file, or an empty directory.
	Remove(path string) error
	// SetAttributes sets the owner, and unless path is a link, the mode and time.
	SetAttributes(path string, like Attributes) error
	// Sync waits until a file, or the entries of a directory, are on the disk.
	Sync(path string) error
	// Space describes the file system that holds dir.
	Space(dir string) (Space, error)
}

// File is a new file.
type File interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
}

// Space is a file system, and the bytes of it that this user may still take.
type Space struct {
	Device uint64
	Free   int64
}

// Attributes are what a file keeps, besides its bytes.
type Attributes struct {
	Mode        fs.FileMode
	User, Group int
	// Modified is zero to leave the time alone.
	Modified time.Time
}

// forFileInside gives the attributes for a file in a directory that has these.
func (a Attributes) forFileInside() Attributes {
	return Attributes{Mode: a.Mode & 0o666, User: a.User, Group: a.Group}
}

// checkOwner refuses to go on unless this process is root, or the user in like.
func checkOwner(path string, like Attributes) error {
	if user := os.Geteuid(); user != 0 && user != like.User {
		return fmt.Errorf("%s: belongs to user %d; run this as that user, or as root", path, like.User)
	}
	return nil
}

// LocalDisk is the real Disk.
type LocalDisk struct{}

// Create implements Disk.
func (LocalDisk) Create(path string) (File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// Mkdir implements Disk.
func (LocalDisk) Mkdir(path string) error { return os.Mkdir(path, 0o700) }

// Symlink implements Disk.
func (LocalDisk) Symlink(target, path string) error { return os.Symlink(target, path) }

// Rename implements Disk.
func (LocalDisk) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements Disk.
func (LocalDisk) Remove(path string) error { return os.Remove(path) }

// SetAttributes implements Disk.
func (LocalDisk) SetAttributes(path string, like Attributes) error {
	// checkOwner has shown that a user other than root is the owner, but that user may not be in the group.
	err := os.Lchown(path, like.User, like.Group)
	if err != nil && (os.Geteuid() == 0 || !errors.Is(err, fs.ErrPermission)) {
		return err
	}
	if like.Mode.Type() == fs.ModeSymlink {
		return nil
	}
	if err := os.Chmod(path, like.Mode); err != nil {
		return err
	}
	return os.Chtimes(path, time.Time{}, like.Modified)
}

// Sync implements Disk.
func (LocalDisk) Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
