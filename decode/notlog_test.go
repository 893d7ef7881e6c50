package decode_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"kseg/decode"
	"kseg/format"
	"kseg/internal/dev/logtest"
)

func scanError(log *decode.Log) error {
	scanner := decode.NewScanner(log, decode.Options{})
	defer scanner.Close()
	for scanner.Next() {
		continue
	}
	return scanner.Err()
}

func wantRefusal(t *testing.T, name string, data []byte, reason string) {
	t.Helper()
	for _, log := range []*decode.Log{fileLog(data), streamLog(data)} {
		if err := scanError(log); !errors.Is(err, decode.ErrNotLog) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %q", name, err, reason)
		}
	}
}

func TestALogCopiedAsTextIsSaidToBe(t *testing.T) {
	t.Parallel()
	latin1 := func(data []byte) (text []rune) {
		for _, c := range data {
			text = append(text, rune(c))
		}
		return text
	}
	wide := func(order binary.AppendByteOrder, text []rune) (data []byte) {
		for _, unit := range utf16.Encode(text) {
			data = order.AppendUint16(data, unit)
		}
		return data
	}
	lines := logtest.NewLog(logtest.Simple(2, 0, "plain"), logtest.Simple(2, 1, "hello", "one\r\ntwo\r\n\r\nthree\r\n"), logtest.Simple(2, 3, "v")).Bytes
	wantRefusal(t, "lines of text", bytes.ReplaceAll(lines, []byte("\r\n"), []byte("\n")), "CR LF became LF")
	for _, path := range []string{"kafka-4.3/orders-1", "kafka-0.9.0/*-0", "kafka-0.10.2/*-0"} {
		data := firstLog(t, path)
		for reason, mangled := range map[string][]byte{
			"LF byte became CR LF":    bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")),
			"re-encoded as UTF-8":     []byte(string(latin1(data))),
			"as UTF-8":                []byte(string(bytes.Runes(data))),
			"UTF-8":                   []byte("\ufeff" + strings.ToValidUTF8(string(data), "\ufffd")),
			"re-encoded as UTF-16":    wide(binary.LittleEndian, append([]rune{0xfeff}, bytes.Runes(data)...)),
			"as UTF-16":               wide(binary.BigEndian, append([]rune{0xfeff}, latin1(data)...)),
			"UTF-16; salvage cannot ": wide(binary.LittleEndian, latin1(data)),
		} {
			wantRefusal(t, path, mangled, reason)
		}
	}
}

func TestOtherFormatsAreNamed(t *testing.T) {
	t.Parallel()
	wantRefusal(t, "0.7", readFile(t, "../testdata/cases/kafka-07/t-0/00000000000000000000.kafka"), "older than v0")
	log := logtest.NewLog(logtest.Simple(2, 0, string(logtest.Noise(rand.New(rand.NewPCG(1, 1)), 9000))), logtest.Simple(2, 1, "v")).Bytes
	for _, codec := range []format.Codec{format.Gzip, format.Snappy, format.LZ4, format.Zstd} {
		wantRefusal(t, codec.String(), logtest.Compress(codec, 2, log), "compressed with "+codec.String())
	}
	var tarred, zipped bytes.Buffer
	tarWriter, zipWriter := tar.NewWriter(&tarred), zip.NewWriter(&zipped)
	entry, err := zipWriter.CreateHeader(&zip.FileHeader{Name: "0.log", Method: zip.Store})
	if err = errors.Join(err, tarWriter.WriteHeader(&tar.Header{Name: "0.log", Size: int64(len(log))})); err != nil {
		t.Fatal(err)
	}
	_, zipErr := entry.Write(log)
	_, tarErr := tarWriter.Write(log)
	if err := errors.Join(zipErr, tarErr, zipWriter.Close(), tarWriter.Close()); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, "tar", tarred.Bytes(), "a tar archive")
	wantRefusal(t, "zip", zipped.Bytes(), "a zip archive")

	damaged := slices.Replace(counting(2, 3).Bytes, 0, 30, []byte("\x28\xb5\x2f\xfd is only where damage began")...)
	if got := outline(scanBytes(t, damaged)); got != "[damaged 1 2]" {
		t.Errorf("a log that begins like zstd gives %s", got)
	}
}
