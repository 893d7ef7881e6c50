// Package logdir is a log directory's partitions and their segments, and the way
// to open each of their files, which is through store.
package logdir
