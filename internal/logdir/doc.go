// Package logdir turns a path into partitions and segments, with the text files
// beside them, and opens those files for reading.
//
// It is the only package that opens inputs, which it does through store.
package logdir
