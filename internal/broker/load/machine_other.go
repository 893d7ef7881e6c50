//go:build !linux && !darwin && !freebsd

package load

import "io/fs"

func ownerOf(fs.FileInfo) (owner, bool) { return owner{}, false }

func diskStateOf(string) diskState { return diskState{} }
