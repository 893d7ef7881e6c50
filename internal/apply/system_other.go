//go:build !linux && !darwin && !freebsd

package apply

import (
	"errors"
	"io/fs"
	"os"
)

// Windows cannot sync a directory, so a power cut there could lose a file.
var errUnsupportedOS = errors.New("a plan can be applied only on Linux, macOS or FreeBSD")

func attributesOf(info fs.FileInfo) Attributes { return Attributes{Mode: info.Mode()} }

func allocatedBytes(info fs.FileInfo) int64 { return info.Size() }

// Space implements Disk.
func (LocalDisk) Space(string) (Space, error) { return Space{}, errUnsupportedOS }

func checkWritable(string) error { return errUnsupportedOS }

func lockFile(*os.File) error { return errUnsupportedOS }
