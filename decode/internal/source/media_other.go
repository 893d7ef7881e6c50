//go:build !linux && !windows

package source

import "syscall"

// mediaErrors has a file system's error for a wrong checksum.
var mediaErrors = [...]syscall.Errno{syscall.EBADMSG}
