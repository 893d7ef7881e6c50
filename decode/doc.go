// Package decode turns a Kafka log into batches and records.
//
// [Open] reads a segment by its path:
//
//	file, err := decode.Open("orders-0/00000000000000000000.log")
//	if err != nil { ... }
//	defer file.Close()
//	for record, err := range file.Records() { ... }
//
// [NewScanner] reads any [Log], a stream included, and a [Pipeline] runs scanners
// on several cores and gives the same pieces in the same order. [NewScannerContext] can cancel a wait.
// The more a Log says (Base, Next, Evidence), the better the scanner can tell which batches belong to it.
//
// Nothing is copied: a piece and its records may be used until the next one. A piece's Extent may be kept.
//
// # The log
//
// A log is batches end to end. Numbers are big-endian, and the magic at byte 16 gives
// each batch's format. In v2:
//
//	0        8        12      16      17    21
//	+--------+--------+-------+-------+-----+----------------------------+
//	| base   | length | leader| magic | CRC | the rest of the header, to |
//	| offset |        | epoch | = 2   |     | byte 61, then the records  |
//	+--------+--------+-------+-------+-----+----------------------------+
//	                  |<------------------- the length ----------------->|
//	                                        |<-------- the CRC-32C ----->|
//
// In v0 and v1, a batch is one message. If it is compressed, its value is more
// messages, and its offset is the last one's:
//
//	0        8        12    16      17       18
//	+--------+--------+-----+-------+--------+-----------+-----+-------+
//	| offset | length | CRC | magic | attri- | timestamp | key | value |
//	|        |        |     |       | butes  | (v1 only) |     |       |
//	+--------+--------+-----+-------+--------+-----------+-----+-------+
//	                        |<-------------- the CRC-32 -------------->|
//
// # Damage
//
// Damage is not an error: a scan yields batches and classified ranges, which together add up to
// the log's size. Zeros to the end ([Padding]), a log that ends inside a batch ([Torn]) and
// bytes that are not a batch ([Damaged]) are different kinds of [Piece], and the scan continues
// after them. A Go error means that it cannot continue.
//
// No CRC covers an offset or a length, and a record's value can hold a whole batch. So after
// damage the scanner also uses the [Evidence] of other files, and a [Fault] says where the bytes
// can be read in two ways.
package decode
