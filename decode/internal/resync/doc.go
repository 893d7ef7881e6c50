// Package resync decides which batches belong to a log that has damage or unexpected
// offsets. Kafka has no such step: it truncates the log at the first invalid batch.
//
// A valid CRC does not prove that bytes belong to the log. It covers neither the offset
// nor the length, and a record's value can hold a whole batch. So of all the hypotheses
// about a region of the file, the one that assumes the least damage and the fewest coincidences wins.
// Some damage cannot be told apart: cutting the last, zero bytes off a batch gives the same file as cutting
// the first bytes off the next. The earlier of the two batches is then kept.
//
//   - region.go lists the candidates: every batch with a valid CRC. invalid.go adds
//     the headers between them, and payload.go marks those inside a record's value.
//   - hints.go looks up each candidate in the indexes and the producer snapshot.
//   - cost.go gives each assumption a cost.
//   - solver.go finds the cheapest hypothesis, and any other that is about as cheap.
//
// The result is a Plan for the next few megabytes, which the scanner follows.
package resync
