package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"testing"

	"kseg/internal/dev/packtest"
)

// Each member ends in a zero, as most logs do.
var zeroTestMembers = func() (members []packtest.Member) {
	for i, size := range []int{3000, 40, 0, 5120, 30_000} {
		members = append(members, packtest.Member{Name: fmt.Sprint(i, ".log"), Data: append(noise(uint64(i), size), 0)})
	}
	return members
}()

// padded fills up a tar's last record, as tar -b does.
func padded(tar []byte, blockingFactor int) []byte {
	record := blockingFactor * blockSize
	return slices.Concat(tar, make([]byte, (record-len(tar)%record)%record))
}

// membersEnd is where the first n members end in a tar.
func membersEnd(n int) int { return len(packtest.Tar(zeroTestMembers[:n]...)) - endMarkerSize }

func zeroed(data []byte, from, to int) []byte {
	return slices.Concat(data[:from], make([]byte, to-from), data[to:])
}

// checkIncomplete wants the archive reported, its first members whole, and no wrong byte in the others.
func checkIncomplete(t *testing.T, what string, data []byte, whole int) {
	t.Helper()
	for _, c := range []struct {
		path string
		data []byte
	}{{"a", data}, {"-", data}, {"a", packtest.Compress("gzip", data)}} {
		o := enter(t, c.path, c.data, 0)
		if o.incomplete == nil || o.err != nil || !o.Incomplete(c.path) {
			t.Fatalf("%s at %s: %v, %v", what, c.path, o.incomplete, o.err)
		}
		for i, m := range zeroTestMembers {
			got, err := o.read(c.path + "/" + m.Name)
			reported := errors.Is(err, errCutMember) || errors.Is(err, errDamagedMember) || errors.Is(err, fs.ErrNotExist)
			if !bytes.HasPrefix(m.Data, got) || len(got) < len(m.Data) && (i < whole || !reported) {
				t.Fatalf("%s at %s: %s has %d of %d bytes, and %v", what, c.path, m.Name, len(got), len(m.Data), err)
			}
		}
	}
}

func TestATarWithZerosInPlaceOfMembersIsReported(t *testing.T) {
	t.Parallel()
	for _, factor := range []int{1, 20} {
		tar := padded(packtest.Tar(zeroTestMembers...), factor)
		for n := 1; n < len(zeroTestMembers); n++ {
			what := fmt.Sprintf("factor %d, after %d members", factor, n)
			checkIncomplete(t, what+", zeros", zeroed(tar, membersEnd(n), len(tar)), n)
			checkIncomplete(t, what+", cut", tar[:membersEnd(n)], n)
			checkIncomplete(t, what+", zeros inside the header", zeroed(tar, membersEnd(n)+110, len(tar)), n)
		}
		checkIncomplete(t, "zeros from inside a member", zeroed(tar, membersEnd(3)+2000, len(tar)), 3)
		checkIncomplete(t, "half an end marker", tar[:membersEnd(5)+blockSize], 5)

		hole := zeroed(tar, membersEnd(3), membersEnd(4))
		checkIncomplete(t, "one member zeroed", hole, 3)
		if got, err := enter(t, "a", hole, 0).read("a/4.log"); !bytes.Equal(got, zeroTestMembers[4].Data) {
			t.Errorf("the member after the zeros has %d bytes, and %v", len(got), err)
		}
	}
	// These zeros are exactly an end marker, but the padding shows that there is only one tar.
	checkIncomplete(t, "a small member zeroed", zeroed(padded(packtest.Tar(zeroTestMembers...), 20), membersEnd(1), membersEnd(2)), 1)
}

func TestAGzipThatEndsInZerosGivesNoWrongBytes(t *testing.T) {
	t.Parallel()
	data := packtest.Compress("gzip", packtest.Tar(zeroTestMembers...))
	o := enter(t, "a", zeroed(data, len(data)/2, len(data)), 0)
	if got, err := o.read("a/4.log"); len(got) == 0 || !bytes.HasPrefix(zeroTestMembers[4].Data, got) || !errors.Is(err, errCutMember) || o.incomplete == nil {
		t.Errorf("%d bytes, %v, %v", len(got), err, o.incomplete)
	}
	holds(t, "padded by bsdtar", "a", padded(packtest.Compress("gzip", packtest.Tar(text("log", "1"))), 20), map[string]string{"log": "1"})
}

func TestPaddingIsNotReported(t *testing.T) {
	t.Parallel()
	for size := 0; size < 21*blockSize; size += blockSize {
		member := packtest.Member{Name: "preallocated.log", Data: make([]byte, size)}
		want := map[string]string{member.Name: string(member.Data)}
		for _, factor := range []int{1, 10, 20, 64, 126, 128, 2048} {
			holds(t, fmt.Sprint("factor ", factor), "a", padded(packtest.Tar(member), factor), want)
		}
		tar := padded(packtest.Tar(member), 20)
		want["more"] = "1"
		holds(t, "two tars", "a", slices.Concat(tar, padded(packtest.Tar(text("more", "1")), 20)), want)
		holds(t, "two tars", "-", slices.Concat(tar, packtest.Tar(text("more", "1"))), want)
	}
}

// storedZip has each member's sizes in its header, as zip -0 writes them.
func storedZip(members ...packtest.Member) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, m := range members {
		size := uint64(len(m.Data))
		member, _ := w.CreateRaw(&zip.FileHeader{Name: m.Name, CRC32: crc32.ChecksumIEEE(m.Data), CompressedSize64: size, UncompressedSize64: size})
		_, _ = member.Write(m.Data)
	}
	_ = w.Close()
	return data.Bytes()
}

func TestAZipWithZerosInPlaceOfMembersIsReported(t *testing.T) {
	t.Parallel()
	for name, data := range map[string][]byte{
		"stored": storedZip(zeroTestMembers...), "streamed": packtest.Zip(zip.Store, zeroTestMembers...), "deflated": packtest.Zip(zip.Deflate, zeroTestMembers...),
	} {
		header := bytes.Index(data, []byte("3.log")) - 30
		for _, from := range []int{header, header + 10, header + 32, header + 1000} {
			checkIncomplete(t, fmt.Sprint(name, ", zeros from ", from), zeroed(data, from, len(data)), 3)
		}
		checkIncomplete(t, name+", zeros from just before a header", zeroed(data, header-3, len(data)), 2)
		checkIncomplete(t, name+", cut between members", data[:header], 3)
		checkIncomplete(t, name+", zeros inside the end record", zeroed(data, len(data)-18, len(data)), 5)
		checkIncomplete(t, name+", followed by another zip", slices.Concat(data, storedZip(text("more", "1"))), 5)
	}

	data := storedZip(zeroTestMembers...)
	end := bytes.Index(data, []byte(directoryMagic))
	got, err := enter(t, "a", zeroed(data, end-1001, end), 0).read("a/4.log")
	if !bytes.Equal(got, zeroTestMembers[4].Data[:29_000]) || !errors.Is(err, errDamagedMember) {
		t.Errorf("zeros before the central directory: %d bytes, %v", len(got), err)
	}
	index := "entry" + string(make([]byte, 1000))
	holds(t, "a preallocated index", "a", storedZip(text("0.index", index)), map[string]string{"0.index": index})
	holds(t, "an empty zip", "a", storedZip(), map[string]string{})
}

func TestAChangedByteInAStoredZipMemberIsReported(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3000} {
		member := packtest.Member{Name: "0.index", Data: bytes.Repeat([]byte{0xfe}, size)}
		data := storedZip(member)
		holds(t, "unchanged", "a", data, map[string]string{member.Name: string(member.Data)})
		data[bytes.Index(data, []byte(member.Name))+len(member.Name)+size/2]++
		if _, err := enter(t, "a", data, 0).read("a/0.index"); !errors.Is(err, errDamagedMember) {
			t.Errorf("a member of %d bytes gives %v", size, err)
		}
	}
	// A member with no fragment is all zeros, whose CRC is not 1.
	large := &storedMember{new(memberData), smallMemberSize + 1, 1, new(crcCheck)}
	if _, err := large.ReadAt(make([]byte, 1), smallMemberSize); err != nil {
		t.Errorf("a look at a large member's end gives %v", err)
	}
	if _, err := io.Copy(io.Discard, io.NewSectionReader(large, 0, large.size)); !errors.Is(err, errDamagedMember) {
		t.Errorf("all of a large member gives %v", err)
	}
}
