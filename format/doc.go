// Package format parses the parts of a Kafka log: the v2 batch and its records, the
// v0 and v1 message, varints, control records and file names. It also encodes a v2 batch.
//
// It opens no file and imports no other part of kseg. Parsed values point into the
// bytes that they came from.
package format
