package format_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

func FuzzFileName(f *testing.F) {
	for _, name := range []string{"00000000000000000126.log.deleted.gz", "126_oAtiIQ95REujbuzNd_lkLQ.index", "._7.log", "1-1.checkpoint.part", ".K.log"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		n := format.ParseFileName(name)
		if !strings.HasPrefix(name, n.Stem) || n.Offset < -1 || n.Exact && n.Offset < 0 {
			t.Fatalf("%q gives %+v", name, n)
		}
		if again := format.ParseFileName(format.SegmentFileName(n.Offset, n.Kind)); n.Offset >= 0 && (again.Offset != n.Offset || again.Kind != n.Kind || !again.Exact) {
			t.Errorf("%q gives %+v, and Kafka's name for that %+v", name, n, again)
		}
	})
}

func FuzzDirName(f *testing.F) {
	for _, name := range []string{"orders-0", "a.b-3.25f76cf4-delete", "--x-1", ".-stray"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		n, ok := format.ParseDirName(name)
		again, _ := format.ParseDirName(fmt.Sprintf("%s-%d", n.Topic, n.Partition))
		if ok && (!strings.HasPrefix(name, n.Topic+"-") || again != format.DirName{Topic: n.Topic, Partition: n.Partition}) || ok == (n.Partition < 0) {
			t.Errorf("%q gives %+v, %v", name, n, ok)
		}
	})
}

func FuzzHeader(f *testing.F) {
	for magic := range int8(3) {
		f.Add(logtest.Simple(magic, 5, "value").Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < format.FrameSize || int64(len(data)) < format.MinSize(int8(data[16])) {
			return
		}
		var h format.Header
		h.Parse(data)
		if frame := format.ParseFrame(data); frame.Offset != h.BaseOffset || frame.Magic != h.Magic || h.Wrapper() && h.Count != -1 {
			t.Errorf("the frame is %+v, and the header %+v", frame, h)
		}
	})
}

func FuzzControl(f *testing.F) {
	f.Add([]byte{0, 0, 0, 1, 0, 9})
	f.Fuzz(func(t *testing.T, data []byte) {
		if kind, err := format.ParseControlType(data); err == nil && (uint16(kind) != binary.BigEndian.Uint16(data[2:]) || kind.String() == "") {
			t.Errorf("%x is the type %v", data, kind)
		}
		if epoch, err := format.ParseCoordinatorEpoch(data); err == nil && uint32(epoch) != binary.BigEndian.Uint32(data[2:]) {
			t.Errorf("%x is the epoch %d", data, epoch)
		}
	})
}

func FuzzVarint(f *testing.F) {
	f.Add([]byte{0xff, 0xff, 0x03})
	f.Fuzz(func(t *testing.T, data []byte) {
		c := format.NewCursor(data)
		got := c.Varint()
		if want, n := binary.Varint(data); n > 0 && (got != want || c.Pos() != n) || n == 0 && c.Err() == nil {
			t.Errorf("%x is read as %d in %d bytes, not %d in %d", data, got, c.Pos(), want, n)
		}
	})
}

func TestEnumsHaveNames(t *testing.T) {
	t.Parallel()
	got := fmt.Sprint(format.TimeIndexFile, format.UnknownFile, format.FileKind(99), format.Live, format.Partial, format.FileState(99))
	if got != "timeindex unknown unknown live partial unknown" {
		t.Errorf("got %s", got)
	}
}
