package tiered

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/epoch"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"kseg/internal/store/foreign"
)

const (
	realBucket = "../../../testdata/tiered/bucket/tiered/prod-a"
	dashedID   = "7-L8aKXCQx2pK-2II5cOsQ"
)

func realFile(tb testing.TB, pattern string) []byte {
	tb.Helper()
	paths, _ := filepath.Glob(filepath.Join(realBucket, pattern))
	if len(paths) != 1 {
		tb.Fatalf("%s matches %v", pattern, paths)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestObjectNames(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]*ObjectName{
		"00000000000000000083-" + dashedID + ".log":                     {83, dashedID, Log},
		"00000000000000000083-" + dashedID + ".rsm-manifest":            {83, dashedID, Manifest},
		"00000000000000000083-" + dashedID + ".indexes":                 {83, dashedID, Indexes},
		"00000000000000000083-" + dashedID + ".leader_epoch_checkpoint": {83, dashedID, Epochs},
		"00000000000000000083.timeindex":                                {83, "", TimeIndex},
		"00000000000000000083-" + dashedID + ".log.bak":                 nil,
		"00000000000000000083-short.log":                                nil,
		"99999999999999999999.log":                                      nil,
		"+0000000000000000083.log":                                      nil,
		"83_" + dashedID + ".index":                                     nil,
	} {
		if got, ok := ParseObjectName(name); ok != (want != nil) || ok && got != *want {
			t.Errorf("%s is %v, %t", name, got, ok)
		}
	}
}

func TestFolderNames(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]Owner{
		"app-log-" + dashedID + "/12":        {"app-log", 12, dashedID},
		"shard-3-" + dashedID + "/0":         {"shard-3", 0, dashedID},
		"x/app-log-12-" + dashedID:           {"app-log", 12, dashedID},
		"cluster/app-log-12":                 {"app-log", 12, ""},
		"x/audit-2-of-the-payment-cluster-7": {"audit-2-of-the-payment-cluster", 7, ""},
		"x/y":                                {"", -1, ""},
	} {
		parent, dirName, _ := strings.Cut(path, "/")
		if got, ok := ParseOwner(parent, dirName); got != want || ok != (want.Topic != "") {
			t.Errorf("%s is %v, %t", path, got, ok)
		}
	}
}

func TestAManifestOfTheRealPlugIn(t *testing.T) {
	t.Parallel()
	got, err := ParseManifest(realFile(t, "sensor*/0/*263-*manifest"))
	if err != nil {
		t.Fatal(err)
	}
	want := &SegmentMetadata{Owner{"sensor.readings", 0, "uA6FFOyZRwWUTCCIWj9A3w"}, "vMQJIJuSQ6yKYMhRRzepRA", 263, 350, 1788999125749, epoch.History{{Epoch: 0, Start: 263}, {Epoch: 2, Start: 284}}}
	if diff := cmp.Diff(want, got.Metadata); diff != "" {
		t.Error(diff)
	}
	log := realFile(t, "sensor*/0/*263-*.log")
	if got.StoredSize != int64(len(log)) || got.IndexesSize() != int64(len(realFile(t, "sensor*/0/*263-*.indexes"))) {
		t.Errorf("it accounts for %d and %d bytes", got.StoredSize, got.IndexesSize())
	}
	found, err := findChunks(bytes.NewReader(log), int64(len(log)))
	if err != nil || !slices.Equal(found.ends, got.chunks.ends) || found.segmentSize != got.Size {
		t.Errorf("the frames give %+v, %v; the manifest %+v", found, err, got.chunks)
	}
}

func TestBadManifests(t *testing.T) {
	t.Parallel()
	fixed, variable := string(realFile(t, "sensor*/0/*085-*manifest")), string(realFile(t, "sensor*/0/*263-*manifest"))
	for want, text := range map[string]string{
		"not JSON":                      fixed[:100],
		"lacks version":                 "{}",
		"of the wrong type":             strings.Replace(fixed, `"startOffset":85`, `"startOffset":"85"`, 1),
		"no segment can have":           strings.Replace(fixed, `"originalChunkSize":4096`, `"originalChunkSize":0`, 1),
		"stored in 40960":               strings.Replace(fixed, `"transformedChunkSize":4096`, `"transformedChunkSize":40960`, 1),
		"unknown type":                  strings.Replace(fixed, `"fixed"`, `"fuzzy"`, 1),
		"add up to 15635":               strings.Replace(fixed, `3346`, `3347`, 1),
		"at byte -80":                   strings.Replace(fixed, `"position":80`, `"position":-80`, 1),
		"offsets 85 to 72":              strings.Replace(fixed, `"endOffset":172`, `"endOffset":72`, 1),
		"lists 4 chunks":                strings.Replace(variable, `15886`, `25886`, 1),
		"cannot be decompressed":        strings.Replace(variable, `KLUv`, `KLUw`, 1),
		"the limit is":                  strings.NewReplacer(`15886`, `2000000000`, `:4096`, `:1`).Replace(variable),
		"do not rise":                   strings.Replace(variable, `"2":284`, `"2":200`, 1),
		"and kseg knows only version 1": `{"version":"2","chunkIndex":[]}`,
	} {
		_, err := ParseManifest([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, errors.ErrUnsupported) != strings.Contains(want, "kseg") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func frameOf(data []byte) []byte {
	return append(append(slices.Clone(zstdMagic), 0x20, byte(len(data)), byte(len(data)<<3|1), byte(len(data)>>5), 0), data...)
}

func TestChunkSizesOfEachWidth(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		sizes string
		want  []int64
	}{
		{"\x00\x00\x00\x01" + "\x00\x00\x01\x00", []int64{256}},
		{"\x00\x00\x00\x03" + "\x00\x00\x00\x0a\x01" + "\xff\x00" + "\x00\x00\x00\x05", []int64{265, 275, 280}},
		{"\x00\x00\x00\x02" + "\x00\x00\x00\x01\x03" + "\x80\x00\x00" + "\x00\x00\x00\x05", []int64{1<<23 + 1, 1<<23 + 6}},
	} {
		if got, err := parseChunkEnds(frameOf([]byte(c.sizes)), len(c.want)); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("got %v, %v; want %v", got, err, c.want)
		}
	}
}

func FuzzNames(f *testing.F) {
	f.Add("app-log-"+dashedID, "00000000000000000083-"+dashedID+".log")
	f.Add("app-log-"+dashedID, "7")
	f.Add("29b20000", "0-1-v1.log")
	f.Fuzz(func(t *testing.T, parent, name string) {
		if object, ok := ParseObjectName(name); ok && object.ID != "" {
			if again := strings.TrimSuffix(LogKey(".", object.Base, object.ID), ".log") + object.Part.Suffix(); again != name {
				t.Errorf("%q became %q", name, again)
			}
		}
		if owner, ok := ParseOwner(parent, name); ok && (owner.Topic == "" || owner.Partition < 0 || !strings.Contains(parent+name, owner.TopicID)) {
			t.Errorf("%q/%q is %+v", parent, name, owner)
		}
		_ = foreign.CheckName([]string{parent, parent, name})
	})
}

func checkChunks(t *testing.T, c *chunkIndex) {
	t.Helper()
	for _, i := range []int{0, c.chunkCount() / 2, c.chunkCount() - 1} {
		if i >= 0 && i < c.chunkCount() && (c.storedStart(i+1) < c.storedStart(i) || c.originalStart(i+1) <= c.originalStart(i)) {
			t.Errorf("chunk %d of %+v goes backwards", i, c)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add(realFile(f, "sensor*/0/*085-*manifest"))
	f.Add(realFile(f, "sensor*/0/*263-*manifest"))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := ParseManifest(text)
		if err != nil {
			return
		}
		if min(c.Size, c.StoredSize, c.IndexesSize()) < 0 || c.Metadata != nil && c.Metadata.End < c.Metadata.Base {
			t.Errorf("accepted %+v", c)
		}
		if c.chunks != nil {
			checkChunks(t, c.chunks)
		}
	})
}

func FuzzChunkSizes(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x03\x00\x00\x00\x0a\x01\xff\x00\x00\x00\x00\x05"), uint8(3))
	f.Fuzz(func(t *testing.T, sizes []byte, count uint8) {
		ends, err := parseChunkEnds(frameOf(sizes[:min(len(sizes), 255)]), int(count))
		if err == nil && (len(ends) != int(count) || !slices.IsSorted(ends)) {
			t.Errorf("accepted %v", ends)
		}
	})
}

func FuzzFrames(f *testing.F) {
	encoder, _ := zstd.NewWriter(nil, zstd.WithSingleSegment(true))
	f.Add(encoder.EncodeAll([]byte("ab"), encoder.EncodeAll(make([]byte, 300), nil)))
	f.Fuzz(func(t *testing.T, object []byte) {
		c, err := findChunks(bytes.NewReader(object), int64(len(object)))
		if err != nil || c.chunkCount() != len(c.ends) || c.storedStart(c.chunkCount()) > int64(len(object)) {
			t.Fatalf("got %+v, %v", c, err)
		}
		checkChunks(t, c)
	})
}
