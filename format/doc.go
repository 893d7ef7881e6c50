// Package format knows the byte layouts of a Kafka log: the v2 batch and its
// records, the v0 and v1 message, varints, control records and file names.
//
// Bytes go in and values come out. It is the bottom layer: it opens no file and
// imports no other part of kseg. Parsed values point into the bytes they came
// from.
package format
