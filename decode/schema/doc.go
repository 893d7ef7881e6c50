// Package schema decodes and encodes the records of Kafka's internal topics, and
// control records. The table in layouts.txt defines each record once, for both.
//
// A [Decoder] returns a tree of values, and [NewMessage] builds one from field names.
// [Record.Encode] and [Message.Encode] turn either into bytes.
package schema
