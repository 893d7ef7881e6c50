// Package foreign recognises the files of Redpanda, AutoMQ and the Iceberg mode of Aiven's plug-in, so that
// kseg names the product instead of reporting damage.
package foreign

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"strings"
)

// UnsupportedError is the error for a valid file that kseg cannot read. It never means damage.
type UnsupportedError string

func (u UnsupportedError) Error() string { return string(u) }
func (UnsupportedError) Unwrap() error   { return errors.ErrUnsupported }

// The errors for formats that kseg recognises, and does not read.
const (
	ErrRedpanda UnsupportedError = "is Redpanda's, whose format is not Kafka's; read it through a Redpanda broker"
	ErrAutoMQ   UnsupportedError = "is AutoMQ's, whose format is not Kafka's; read it through an AutoMQ broker"
	ErrIceberg  UnsupportedError = "belongs to an Iceberg table that Aiven's plug-in writes with segment.format=iceberg, " +
		"whose records are in Parquet files; read them through a broker, or query the table"
)

// CheckName returns an error if the elements of a path name an object in one of those formats.
func CheckName(elements []string) error {
	switch n := len(elements); {
	case n > 0 && isRedpandaName(elements[n-1]):
		return ErrRedpanda
	case n > 2 && isAutoMQKey(elements[n-3], elements[n-2], elements[n-1]):
		return ErrAutoMQ
	case n > 1 && elements[n-2] == "metadata" && isSegmentPuffin(elements[n-1]):
		return ErrIceberg
	}
	return nil
}

// isSegmentPuffin recognises SEGMENTID.puffin, in which IcebergRemoteStorageManager keeps a segment's indexes.
func isSegmentPuffin(name string) bool {
	id, isPuffin := strings.CutSuffix(name, ".puffin")
	raw, err := base64.RawURLEncoding.DecodeString(id)
	return isPuffin && err == nil && len(raw) == 16
}

// isRedpandaName recognises BASE-TERM-v1.log on a disk, BASE-LAST-SIZE-TERM-v1.log.TERM in
// a bucket, and the manifests of topics.
func isRedpandaName(name string) bool {
	if name == "topic_manifest.json" || name == "topic_manifest.bin" {
		return true
	}
	numbers, _, found := strings.Cut(name, "-v1.log")
	dashes := strings.Count(numbers, "-")
	return found && (dashes == 1 || dashes == 3) && strings.Trim(numbers, "0123456789-") == ""
}

// isAutoMQKey recognises HASH/NAMESPACE/ID, where the hash is the id in hex, backwards.
func isAutoMQKey(hash, namespace, name string) bool {
	id, err := strconv.ParseUint(name, 10, 63)
	if err != nil || !IsHashPrefix(hash) {
		return false
	}
	backwards := fmt.Appendf(nil, "%08x", id)
	slices.Reverse(backwards)
	return hash == string(backwards) || strings.HasPrefix(namespace, "_kafka_")
}

// IsHashPrefix recognises the directories over which Redpanda and AutoMQ spread their objects, about one in each.
func IsHashPrefix(dir string) bool {
	return len(dir) >= 8 && len(dir) <= 16 && strings.Trim(dir, "0123456789abcdef") == ""
}

// CheckHead recognises a Redpanda segment by its first batch header, which begins with its own CRC.
func CheckHead(head []byte) error {
	const headerSize = 61
	if len(head) >= headerSize && binary.LittleEndian.Uint32(head[4:]) >= headerSize &&
		binary.LittleEndian.Uint32(head) == crc32.Checksum(head[4:headerSize], crc32.MakeTable(crc32.Castagnoli)) {
		return ErrRedpanda
	}
	return nil
}

// CheckBytes returns an error if the data is an object of Redpanda or AutoMQ. The caller's own read
// reports a failed read.
func CheckBytes(data io.ReaderAt, size int64) error {
	const autoMQBlock, autoMQFooter = 0x5a, 0x88e241b785f4cff7
	var head [64]byte
	n, _ := data.ReadAt(head[:], 0)
	if n == len(head) && head[0] == autoMQBlock {
		var end [8]byte
		if n, _ := data.ReadAt(end[:], size-8); n == len(end) && binary.BigEndian.Uint64(end[:]) == autoMQFooter {
			return ErrAutoMQ
		}
	}
	return CheckHead(head[:n])
}
