// Package packtest makes archives and compressed files for tests.
package packtest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err) // Only a mistake in a test gets here.
	}
	return value
}

// Compress compresses data with gzip, xz, zstd or lz4.
func Compress(format string, data []byte) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	switch format {
	case "gzip":
		w = must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	case "xz":
		w = must(xz.WriterConfig{DictCap: 64 << 10}.NewWriter(&out))
	case "zstd":
		w = must(zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(128<<10)))
	case "lz4":
		framed := lz4.NewWriter(&out)
		w = must(framed, framed.Apply(lz4.BlockSizeOption(lz4.Block64Kb)))
	}
	must(w.Write(data))
	return must(&out, w.Close()).Bytes()
}

// Sample is a short text.
var Sample = strings.Repeat("offset 186 of orders-0\n", 40)

// CompressedSample is Sample in any format, even bzip2, which Go cannot write.
func CompressedSample(format string) []byte {
	if format == "bzip2" {
		return must(hex.DecodeString("425a68393141592653590e4915c2000149d98000104002614007009c00200070400000a55099a21fa9c09827427d1304d09a13c13c1304" +
			"fc2742604ec4d09fc4d84e04c13427226e27a2ee48a70a1201c922b840"))
	}
	return Compress(format, []byte(Sample))
}

// Member is a regular file, unless it has a Type.
type Member struct {
	Name string
	Data []byte
	// Type is one of archive/tar's flags, and Target a link's.
	Type     byte
	Target   string
	Modified time.Time
}

// Tree gives the files below dir, with prefix before their relative paths.
func Tree(prefix, dir string) []Member {
	var members []Member
	return *must(&members, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data := must(os.ReadFile(filepath.Join(dir, name)))
			members = append(members, Member{Name: prefix + name, Data: data, Modified: must(entry.Info()).ModTime()})
		}
		return err
	}))
}

// Tar archives the members in the order given.
func Tar(members ...Member) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, m := range members {
		header := &tar.Header{Name: m.Name, Size: int64(len(m.Data)), Typeflag: m.Type, Linkname: m.Target, Mode: 0o644, ModTime: m.Modified, Format: tar.FormatPAX}
		must(must(w, w.WriteHeader(header)).Write(m.Data))
	}
	return must(&out, w.Close()).Bytes()
}

// Zip archives regular files with one of archive/zip's methods, with their sizes after their bytes.
func Zip(method uint16, members ...Member) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, m := range members {
		must(must(w.CreateHeader(&zip.FileHeader{Name: m.Name, Method: method, Modified: m.Modified})).Write(m.Data))
	}
	return must(&out, w.Close()).Bytes()
}
