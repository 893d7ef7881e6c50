// Package format parses the parts of a Kafka log: the v2 batch and its records, the
// v0 and v1 message, varints, control records and file names. It also encodes a v2 batch.
//
// It opens no file and imports no other part of kseg. Parsed values point into the
// bytes that they came from.
//
// # A v2 batch
//
// Numbers are big-endian. Each field starts at this byte:
//
//	0   base offset                  27  base timestamp
//	8   length, from byte 12         35  largest timestamp
//	12  leader epoch                 43  producer id
//	16  magic                        51  producer epoch
//	17  CRC-32C, from byte 21        53  base sequence
//	21  attributes                   57  count
//	23  last offset delta            61  records
//
// Attribute bits 0 to 2 are the codec, 3 is LogAppendTime, 4 transactional and 5 control. With
// bit 6, the base timestamp is the cleaner's delete horizon.
//
// The records are compressed together. Each has a length, one byte of attributes, a timestamp delta,
// an offset delta, a key, a value, a number of headers, and each header's key and value. Its numbers
// are varints: zigzag-encoded, seven bits a byte. Bytes follow their length, which is -1 for null.
//
// A control record's key is a version and a type, two bytes each: 0 is an abort, 1 a commit, and 2 to 6 are KRaft's.
//
// Compaction leaves gaps between and inside batches, batches with no record, empty segments,
// and markers with no data before them.
//
// # A v0 or v1 message
//
// Package decode shows its fields. Its key and value each follow a length of four bytes. The messages
// in a compressed wrapper each have their own CRC. Their offsets are absolute in v0, and relative in v1.
//
// # Writing
//
// [EncodeBatch] takes a header from [NewHeader]. For a batch with no records, set BaseOffset and LastOffset.
// A control record has [ControlType.Key] as its key, and [AttrControl] in the header. A marker also needs
// [AttrTransactional] and its producer.
package format
