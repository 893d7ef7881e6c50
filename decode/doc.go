// Package decode turns a log into batches and records. It stands on format and
// decode/codec, and every command reads through it.
//
// Damage is data: a Scanner yields batches and classified ranges, which together
// add up to the log's size. A Go error means that reading cannot go on. A
// Pipeline runs scanners on several cores and gives the same pieces in the same
// order.
package decode
