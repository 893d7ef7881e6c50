package index

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"testing"
)

func TestACutOffGzipStreamIsReported(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	for i := range int64(100) {
		_, _ = w.Write(OffsetEntry{i, 4097 * i}.Append(nil, 0))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	for cut, want := range map[int]error{0: nil, 1: io.ErrUnexpectedEOF, 8: io.ErrUnexpectedEOF, 100: io.ErrUnexpectedEOF} {
		r, err := gzip.NewReader(bytes.NewReader(packed.Bytes()[:packed.Len()-cut]))
		if err != nil {
			t.Fatal(err)
		}
		var contents Contents
		if err := contents.Read(r, OffsetEntrySize); !errors.Is(err, want) || err == nil && contents.Len() != 100 {
			t.Errorf("without %d bytes: %d entries and %v", cut, contents.Len(), err)
		}
	}
}

func TestZeroValuesAreEmpty(t *testing.T) {
	t.Parallel()
	var contents Contents
	contents.Resize(0)
	contents.KeepFirst()
	if contents.Len() != 0 || contents.Ragged() != 0 || contents.Padding() != 0 || contents.Read(bytes.NewReader(nil), 0) == nil {
		t.Errorf("got %+v", contents)
	}
	var offsets Sparse[OffsetEntry]
	if offsets.Len() != 0 || offsets.Last(func(OffsetEntry) bool { return true }) != -1 || offsets.At(0) != (OffsetEntry{}) {
		t.Errorf("got %+v", offsets)
	}
}
