// Package output prints: tables, JSON Lines, Kafka's own text, annotated hex and
// progress. It stands on every package but cmd, and none of those prints.
//
// It is part of the kseg command and is not offered as a library: its exported
// names may change in any release.
package output
