//go:build !linux

package pagecache

import "os"

// Reader reads a file, from any number of goroutines.
type Reader struct{ *os.File }

// NewReader takes over a file of the given size.
func NewReader(file *os.File, _ int64, _ *Deferred) *Reader { return &Reader{file} }

// Deferred holds nothing here.
type Deferred struct{}

// Drop does nothing.
func (*Deferred) Drop() {}
