package rebuild

import (
	"io"
	"io/fs"
	"os"
)

// Disk is the operations of writing that can fail on a full or failing disk.
type Disk interface {
	Mkdir(path string, mode fs.FileMode) error
	// Create makes a file that is not there yet.
	Create(path string) (DiskFile, error)
	SyncDir(path string) error
	// Rename refuses to replace a directory.
	Rename(from, to string) error
	// FreeBytes is the room on the disk that holds path, if the system tells.
	FreeBytes(path string) (bytes int64, known bool)
}

// DiskFile is a file being written.
type DiskFile interface {
	io.WriteCloser
	Sync() error
}

// LocalDisk is the real Disk.
type LocalDisk struct{}

// Mkdir makes one directory.
func (LocalDisk) Mkdir(path string, mode fs.FileMode) error { return os.Mkdir(path, mode) }

// Create makes a file that only its owner can read.
func (LocalDisk) Create(path string) (DiskFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Rename is os.Rename.
func (LocalDisk) Rename(from, to string) error { return os.Rename(from, to) }
