// Package index reads, searches and encodes a segment's other files: .index, .timeindex,
// .txnindex and producer snapshots.
//
// It takes readers and bytes, not paths. It does not check an index against the log: callers
// must confirm each entry there.
//
// # The files
//
// Numbers are big-endian. An entry of .index or .timeindex has its offset less the segment's base:
//
//	.index      offset int32, position int32
//	.timeindex  timestamp int64, offset int32
//
// The last segment of a running or crashed broker has both padded with zeros, and with
// preallocate its log too. Before Kafka 0.10.1 there is no .timeindex.
//
// .txnindex has one entry for each abort, in the segment that holds its marker. A segment
// with no abort need not have the file.
//
//	version int16, producer id int64, first offset int64, marker's offset int64, last stable offset int64
//
// A .snapshot has the producers' state before the offset in its name. Its CRC covers all after it.
//
//	header  version int16, CRC-32C uint32, count int32
//	entry   producer id int64, epoch int16, last sequence int32, last offset int64, offset delta int32,
//	        timestamp int64, coordinator's epoch int32, start of the open transaction int64
package index
