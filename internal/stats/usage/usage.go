// Package usage says what takes the space: which topic, node or partition, by the sizes of files, and which
// key, producer or header, by the records.
package usage

import (
	"iter"

	"kseg/internal/display"
)

// By is what the space is divided by.
type By string

// The ways to divide it.
const (
	ByTopic     By = "topic"
	ByNode      By = "node"
	ByPartition By = "partition"
	ByKey       By = "key"
	ByProducer  By = "producer"
	ByHeader    By = "header"
)

// ReadsRecords reports whether the sizes of files cannot give the answer.
func (b By) ReadsRecords() bool { return b == ByKey || b == ByProducer || b == ByHeader }

// Row is the space that one topic, node, partition, key, producer or header takes. What is not known, or has no
// meaning, is -1.
type Row struct {
	// Name is nil for the records with no key. NameTruncated says that it is only the start of a long one.
	Name          []byte
	NameTruncated bool
	// Key is Name as a decoded record, with ByKey. It is valid until the next row.
	Key *display.Record
	// Topic is the topic of a partition, a key or a header.
	Topic                   string
	NodeID                  int32
	Bytes, Records, Batches int64
	// Partitions counts the partitions of a topic, or the replicas on a node.
	Partitions int64
	// Skew is the size of a partition, or of a topic's largest, over the mean of the topic's partitions.
	Skew float64
}

// HasTinyBatches reports whether a producer has sent enough batches to judge, and they are under 1 KiB on average.
func (r *Row) HasTinyBatches() bool { return r.Batches >= 10 && r.Bytes < r.Batches<<10 }

// Result is a division of the space.
type Result struct {
	By By
	// Largest gives the rows with the most bytes first, and MostRecords those with the most records. A negative n gives all.
	Largest, MostRecords func(n int) iter.Seq2[*Row, error]
	// Bytes and Records are the exact totals, and Distinct counts the names.
	Bytes, Records, Distinct int64
	// Approximate says that there were too many names to keep. Distinct is then an estimate, and
	// a row may be too low by up to MissedBytes and MissedRecords.
	Approximate                bool
	MissedBytes, MissedRecords int64
	// Topics counts the topics that the rows belong to.
	Topics int
}
