package decode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"unicode/utf8"

	"kseg/format"
)

// NotLogError says what kind of file was given instead of a log. It matches ErrNotLog.
type NotLogError struct {
	// Reason follows the file's name in a sentence.
	Reason string
}

func (e *NotLogError) Error() string { return e.Reason }

// Unwrap gives ErrNotLog.
func (e *NotLogError) Unwrap() error { return ErrNotLog }

// signature is how a kind of file begins.
type signature struct {
	magicAt            int
	magic, description string
	// archive says that the file can hold a whole log unchanged.
	archive bool
}

var signatures = [...]signature{
	{257, "ustar", "a tar archive", true},
	{0, "PK\x03\x04", "a zip archive", true},
	{0, "PK\x05\x06", "a zip archive", true},
	{0, "7z\xbc\xaf\x27\x1c", "a 7-Zip archive", true},
	{0, "Rar!\x1a\x07", "a RAR archive", true},
	{0, "070701", "a cpio archive", true},
	{0, "hsqs", "a SquashFS image", true},
	{0, "\x1f\x8b\x08", "compressed with gzip", false},
	{0, "\xfd7zXZ\x00", "compressed with xz", false},
	{4, "1AY&SY", "compressed with bzip2", false},
	{0, "\x28\xb5\x2f\xfd", "compressed with zstd", false},
	{0, "\x04\x22\x4d\x18", "compressed with lz4", false},
	{0, "\x02\x21\x4c\x18", "compressed with lz4", false},
	{0, "\xff\x06\x00\x00sNaPpY", "compressed with snappy", false},
	{0, "\x82SNAPPY\x00", "compressed with snappy", false},
	{0, "\x89LZO\x00", "compressed with lzop", false},
	{0, "LZIP\x01", "compressed with lzip", false},
	{0, "\x5d\x00\x00\x80\x00", "compressed with lzma", false},
	{0, "\x1f\x9d\x90", "compressed with compress", false},
}

// checkIsLog returns an error if the first fault suggests that the file is not a log, or was
// changed by a copy in text mode. Damage can look like the start of a text or a compressed file,
// so an error that is not certain applies only if no batch is found.
func (s *Scanner) checkIsLog() (certain bool, err error) {
	// The maximum covers a batch of the default message.max.bytes, with every byte doubled.
	const minSize, maxSize = 64 << 10, 4 << 20
	search := s.scan.search
	if s.scan.faultUntil >= 0 || s.pos > 0 && search.ZerosAt(s.pos) {
		return false, nil
	}
	size := int64(maxSize)
	if head := search.Peek(s.pos, format.FrameSize); len(head) == format.FrameSize && !bytes.ContainsAny(head, "\r\n") {
		size = min(max(2*format.ParseFrame(head).Size, minSize), maxSize)
	}
	// An earlier failed read may have moved the log's end before s.pos.
	b := make([]byte, min(size, max(0, s.src.Size-s.pos)))
	b = b[:s.src.Read(b, s.pos, len(b))]
	if how := describeTextCopy(b, s.pos == 0); how != "" {
		return true, &NotLogError{"was copied as text, and " + how + "; salvage cannot undo that, so copy the original again in binary mode"}
	}
	if s.pos > 0 {
		return false, nil
	}
	return identifyOtherFile(b)
}

// identifyOtherFile returns an error if head begins an archive, a compressed file, text or a log of Kafka 0.7.
// certain is false if a damaged log could begin in the same way.
func identifyOtherFile(head []byte) (certain bool, err error) {
	if isKafka07(head) {
		return true, &NotLogError{"is a segment of Kafka 0.7, whose format is older than v0; only that release's tools can read it"}
	}
	for _, s := range signatures {
		if len(head) > s.magicAt && bytes.HasPrefix(head[s.magicAt:], []byte(s.magic)) {
			return s.archive || len(s.magic) >= 8, &NotLogError{"is " + s.description + ", not a Kafka log; extract the log first"}
		}
	}
	// Standard error may have gone into the file before the archive, as with kubectl exec -t.
	const tarMagicAt = 257
	if at := bytes.Index(head[:min(len(head), 4<<10)], []byte("ustar")) - tarMagicAt; at > 0 && head[at-1] == '\n' && LooksLikeText(head[:at]) {
		return true, &NotLogError{fmt.Sprintf("is a tar archive after %d bytes of text, not a Kafka log; remove the text with tail -c +%d", at, at+1)}
	}
	if LooksLikeText(head) {
		return false, ErrText
	}
	return false, nil
}

// isKafka07 reports whether b starts with a message of Kafka 0.7: a length, a magic of 0 or 1, attributes if the magic
// is 1, and the CRC of the rest.
func isKafka07(b []byte) bool {
	if len(b) < 10 || b[4] > 1 {
		return false
	}
	end, crcAt := 4+int64(binary.BigEndian.Uint32(b)), 5+int64(b[4])
	return crcAt+4 < end && end <= int64(len(b)) && crc32.ChecksumIEEE(b[crcAt+4:end]) == binary.BigEndian.Uint32(b[crcAt:])
}

const textSampleBytes = 512

// LooksLikeText reports whether a file that begins with head is text. Every one
// of Kafka's binary files has a zero byte near its start.
func LooksLikeText(head []byte) bool {
	head = head[:min(len(head), textSampleBytes)]
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return len(head) >= 4 && (head[2] == 0) != (head[3] == 0)
	}
	invalid := 0
	for rest := head; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r < ' ' && !bytes.ContainsRune([]byte("\t\n\r\f\x1b"), r) {
			return false
		}
		if r == utf8.RuneError {
			invalid++
		}
		rest = rest[size:]
	}
	// A few accents in an older encoding are still text.
	return len(head) > 0 && invalid*8 <= len(head)
}
