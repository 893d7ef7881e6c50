// Package index reads, searches and encodes the files beside a segment's log:
// .index, .timeindex, .txnindex and producer snapshots.
//
// It takes readers and bytes, not paths, and does not judge what it reads: an
// index is a hint, to be confirmed in the log by the layers above.
package index
