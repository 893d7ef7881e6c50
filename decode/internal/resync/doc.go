// Package resync decides which batches are the log, where that is not plain.
//
// A good CRC does not make bytes part of the log. It covers neither the offset nor
// the length, and a record's value can hold a whole batch. So there is one rule: of
// all the ways to read a stretch of the file, take the one that needs the least
// damage and the fewest coincidences.
//
//   - survey.go lists the candidates: every batch with a good CRC, and what
//     broken.go can make of the headers between them. payload.go notes which lie
//     inside a record's value.
//   - witness.go tells what the indexes and snapshots say of each.
//   - cost.go prices each thing that a reading has to assume, in bits of surprise.
//   - chain.go finds the cheapest reading, and notes where another is about as cheap.
//
// The result is a Plan for the next few megabytes, which the scanner follows.
package resync
