// Package logdir turns a path into partitions and segments, with the text files
// beside them, and opens those files for reading.
//
// It is the only package that opens inputs, and it opens them read-only. It
// stands on format, decode and index.
package logdir
