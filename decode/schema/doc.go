// Package schema decodes the records of Kafka's internal topics, and control
// records, with one interpreter over the table in layouts.txt.
//
// It stands on format and gives a tree of values. Package output prints them.
package schema
