//go:build !linux && !darwin && !freebsd

package rebuild

import "io/fs"

// Windows has neither numeric owners nor a way to sync a directory.

func keepOwner(string, fs.FileInfo) {}

// SyncDir does nothing here.
func (LocalDisk) SyncDir(string) error { return nil }

// FreeBytes is not known on this system, so a full disk shows only when a write fails.
func (LocalDisk) FreeBytes(string) (int64, bool) { return 0, false }
