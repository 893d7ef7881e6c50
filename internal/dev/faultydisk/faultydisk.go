// Package faultydisk is a disk for tests, which fails one operation of the real one.
package faultydisk

import (
	"cmp"
	"io/fs"

	"kseg/internal/dev/faulty"
	"kseg/internal/rebuild"
)

// Disk counts each mkdir, create, write, sync, close and rename. It may share its Fault with a store.
type Disk struct {
	rebuild.LocalDisk
	*faulty.Fault
}

func (d Disk) try(operation func() error) error {
	if err := d.Next(); err != nil {
		return err
	}
	return operation()
}

// Mkdir may fail.
func (d Disk) Mkdir(path string, mode fs.FileMode) error {
	return d.try(func() error { return d.LocalDisk.Mkdir(path, mode) })
}

// SyncDir may fail. It does not wait for the real disk.
func (d Disk) SyncDir(string) error { return d.Next() }

// Rename may fail.
func (d Disk) Rename(from, to string) error {
	return d.try(func() error { return d.LocalDisk.Rename(from, to) })
}

// Create may fail, and so may all that is done with the file.
func (d Disk) Create(path string) (rebuild.DiskFile, error) {
	if err := d.Next(); err != nil {
		return nil, err
	}
	created, err := d.LocalDisk.Create(path)
	if err != nil {
		return nil, err
	}
	return file{created, d.Fault}, nil
}

type file struct {
	rebuild.DiskFile
	fault *faulty.Fault
}

func (f file) Write(p []byte) (int, error) {
	if err := f.fault.Next(); err != nil {
		n, _ := f.DiskFile.Write(p[:len(p)/2])
		return n, err
	}
	return f.DiskFile.Write(p)
}

func (f file) Sync() error { return f.fault.Next() }

func (f file) Close() error { return cmp.Or(f.DiskFile.Close(), f.fault.Next()) }
