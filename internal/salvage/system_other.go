//go:build !unix

package salvage

import "io/fs"

// Windows has neither numeric owners nor a way to sync a directory.

func keepOwner(string, fs.FileInfo) {}

func syncDir(string) error { return nil }
