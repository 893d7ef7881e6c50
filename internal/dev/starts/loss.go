package starts

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
)

// Loss counts the records of a partition that the edits had left readable in a .log file, and that consumers did not get.
type Loss struct {
	// Outside are beyond the start and end offsets that the broker reported. They include control records.
	Outside int64
	// Inside are between those offsets. The start cut them out, or else damage before them stopped the consumer.
	Inside int64
}

// Loss compares a user partition in dir, the case's log directory, with what the broker served. healthy is what
// the case "healthy" served of it. It uses none of kseg's readers, so that it can judge them.
func (c Case) Loss(testdata, dir, partition string, healthy *Served) (Loss, error) {
	served, differs := c.Served[partition]
	if !differs {
		return Loss{}, nil
	}
	if served == nil {
		served = &Served{}
	}
	original, err := readLogs(filepath.Join(testdata, "corpus", c.From, partition))
	if err != nil {
		return Loss{}, err
	}
	edited, err := readLogs(filepath.Join(dir, partition))
	if err != nil {
		return Loss{}, err
	}
	var outside, inside int64
	for _, b := range batches(original) {
		first := max(b.base, healthy.Start)
		records := max(0, min(b.count, b.last-first+1))
		switch {
		case !b.in(edited):
		case first < served.Start || b.last >= served.End:
			outside += records
		case !b.control:
			inside += records
		}
	}
	// A consumer also gets a batch that was altered where the CRC does not reach.
	return Loss{outside, max(0, inside-served.Records)}, nil
}

type batch struct {
	bytes             []byte
	base, last, count int64
	control           bool
}

func (b batch) in(files [][]byte) bool {
	return slices.ContainsFunc(files, func(file []byte) bool { return bytes.Contains(file, b.bytes) })
}

// batches cuts valid v2 logs by their length fields, up to any padding. The positions are DefaultRecordBatch's.
func batches(logs [][]byte) (all []batch) {
	const length, magic, attributes, lastOffsetDelta, recordsCount, records = 8, 16, 21, 23, 57, 61
	const controlFlag = 0x20
	for _, log := range logs {
		for len(log) >= records && log[magic] != 0 {
			field := func(at int) int64 { return int64(binary.BigEndian.Uint32(log[at:])) }
			base, size := int64(binary.BigEndian.Uint64(log)), length+4+field(length)
			control := binary.BigEndian.Uint16(log[attributes:])&controlFlag != 0
			all, log = append(all, batch{log[:size], base, base + field(lastOffsetDelta), field(recordsCount), control}), log[size:]
		}
	}
	return all
}

func readLogs(dir string) (files [][]byte, err error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.log"))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, data)
	}
	return files, nil
}
