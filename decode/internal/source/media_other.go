//go:build !linux && !windows

package source

import "syscall"

// A file system's wrong checksum.
var mediaErrors = [...]syscall.Errno{syscall.EBADMSG}
