package logtest

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"kseg/format"
)

// Log is a built log, and where each of its batches lies.
type Log struct {
	Batches []Batch
	Bytes   []byte
	// Starts has one more entry than Batches: the log's size.
	Starts []int64
}

// NewLog encodes the batches one after another.
func NewLog(batches ...Batch) *Log {
	log := &Log{Batches: batches, Starts: []int64{0}}
	for i := range batches {
		log.Bytes = batches[i].Append(log.Bytes)
		log.Starts = append(log.Starts, int64(len(log.Bytes)))
	}
	return log
}

// Simple is an uncompressed batch with one record for each value.
func Simple(magic int8, offset int64, values ...string) Batch {
	b := Batch{Magic: magic}
	for i, value := range values {
		at := offset + int64(i)
		b.Records = append(b.Records, Record{Offset: at, Timestamp: Epoch + at, Value: []byte(value)})
	}
	return b
}

// RandomLog makes a healthy log that starts at offset 0 and mixes every format,
// codec and oddity. If gaps is set, it looks compacted.
func RandomLog(r Dice, batches int, gaps bool) *Log {
	var made []Batch
	next := int64(0)
	for range batches {
		b := Batch{Magic: int8(min(2, r.IntN(5)))}
		b.Codec = format.Codec(r.IntN(4 + int(b.Magic)/2))
		count := 1 + r.IntN(6)
		if b.Magic < 2 && b.Codec == format.None {
			count = 1
		}
		first := next
		for range count {
			if gaps && r.IntN(3) == 0 {
				next += int64(r.IntN(5))
			}
			b.Records = append(b.Records, randomRecord(r, b.Magic, next))
			next++
		}
		if b.Magic > 0 && r.IntN(5) == 0 {
			b.AppendTime = Epoch + next
		}
		if b.Magic == 2 && gaps && r.IntN(3) == 0 {
			next += int64(r.IntN(3))
			if b.Span, b.DeleteHorizon = &[2]int64{first, next - 1}, int64(r.IntN(2))*(Epoch+1e9); r.IntN(4) == 0 {
				b.Records, b.Codec = nil, format.None
			}
		}
		made = append(made, b)
	}
	return NewLog(made...)
}

func randomRecord(r Dice, magic int8, offset int64) Record {
	record := Record{Offset: offset, Timestamp: Epoch + offset + int64(r.IntN(40)) - 20, Key: randomBytes(r, 12), Value: randomBytes(r, 300)}
	for range r.IntN(3) * (int(magic) / 2) {
		record.Headers = append(record.Headers, Header{Key: "hé"[:r.IntN(2)*3], Value: randomBytes(r, 8)})
	}
	if magic == 0 {
		record.Timestamp = -1
	}
	return record
}

func randomBytes(r Dice, most int) []byte {
	switch r.IntN(8) {
	case 0:
		return nil
	case 1:
		return []byte{}
	case 2, 3:
		return drawNoise(r, 1+r.IntN(most))
	}
	return bytes.Repeat([]byte("é\"\\ \n-"), 1+r.IntN(1+most/7))
}

// drawNoise spends one throw, since no test turns on a single byte of it.
func drawNoise(d Dice, n int) []byte {
	return Noise(rand.New(rand.NewPCG(uint64(d.IntN(1<<30)), uint64(n))), n)
}

// Noise is n random bytes.
func Noise(r *rand.Rand, n int) []byte {
	noise := make([]byte, n)
	for i := range noise {
		noise[i] = byte(r.Uint32())
	}
	return noise
}

// Wreck is a file under repeated damage, which remembers where each byte came from.
type Wreck struct {
	Bytes []byte
	// origins[i] is where Bytes[i] was at first, or -1 if it is new.
	origins []int64
}

// NewWreck starts from a copy of data.
func NewWreck(data []byte) *Wreck {
	w := &Wreck{Bytes: slices.Clone(data), origins: make([]int64, len(data))}
	for i := range w.origins {
		w.origins[i] = int64(i)
	}
	return w
}

// Damage overwrites, zeroes, inserts or cuts one random range.
func (w *Wreck) Damage(r Dice) {
	if len(w.Bytes) == 0 {
		return
	}
	from := r.IntN(len(w.Bytes))
	size := 1 + r.IntN(1<<r.IntN(13))
	to, fresh := min(from+size, len(w.Bytes)), drawNoise(r, size)
	switch r.IntN(4) {
	case 0:
		fresh = fresh[:to-from]
	case 1:
		fresh = make([]byte, to-from)
	case 2:
		to = from
	default:
		fresh = nil
	}
	w.Bytes = slices.Replace(w.Bytes, from, to, fresh...)
	w.origins = slices.Replace(w.origins, from, to, slices.Repeat([]int64{-1}, len(fresh))...)
}

// Spared reports where the bytes that were at [from, to) are now, if all are untouched.
func (w *Wreck) Spared(from, to int64) (int64, bool) {
	now := slices.Index(w.origins, from)
	if now < 0 || now+int(to-from) > len(w.origins) {
		return 0, false
	}
	for i, origin := range w.origins[now : now+int(to-from)] {
		if origin != from+int64(i) {
			return 0, false
		}
	}
	return int64(now), true
}
