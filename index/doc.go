// Package index reads, searches and encodes a segment's other files: .index, .timeindex,
// .txnindex and producer snapshots.
//
// It takes readers and bytes, not paths. It does not check an index against the log: callers
// must confirm each entry there.
package index
