// Package schema decodes and encodes the records of Kafka's internal topics, and
// control records. The table in layouts.txt defines each record once, for both.
//
// A [Decoder] returns a tree of values, and [NewMessage] builds one from field names.
// [Record.Encode] and [Message.Encode] turn either into bytes.
// A field's name starts with a small letter, as in Kafka's JSON. An unknown field, one that the version
// lacks, a wrong type and a number out of range are errors. A Record without a Value is a tombstone.
//
// To change a record, decode it, call [Value.With], and encode it. Unknown tagged fields are kept.
// Bytes after the last field, which the decoder accepts in a control record or with Lenient, are not.
//
// # The bytes
//
// In __consumer_offsets, __transaction_state and __share_group_state, a key starts with its type
// and a value with its version, as an int16. In __cluster_metadata and __remote_log_metadata, a value
// starts with three unsigned varints: 1, its type and its version. A *.checkpoint is a log of metadata
// records between a header and a footer control record.
//
// Kafka 4.0 wrote share-group records in other layouts under the same version numbers.
// Those that do not fit keep their raw bytes.
package schema
