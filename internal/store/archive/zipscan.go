package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/flate"
)

// A data descriptor follows a member that was written to a pipe. It has a magic, the CRC and two sizes, of
// 32 or 64 bits.
const descriptor32Size, descriptor64Size = 16, 24

// readWithoutDirectory goes from one local header to the next, for a zip without a usable central directory.
func (z *zipReader) readWithoutDirectory() (err error) {
	if z.zerosStart, err = trailingZerosStart(z.data, z.data.Size()); err != nil {
		return err
	}
	var last string
	for at := z.firstHeaderAt; ; {
		header, start, err := z.readLocalHeader(at, z.zerosStart)
		if err != nil {
			if z.incomplete = asIncomplete(err); z.incomplete == nil {
				return err
			}
			z.incomplete.Member = last
			return nil
		}
		last, at = header.Name, start+int64(min(header.CompressedSize64, 1<<61))
		if header.Flags&descriptorFlag != 0 {
			if at, err = z.readSizes(header, start); err != nil && asIncomplete(err) == nil {
				return err
			}
		}
		if header.Method == zip.Store {
			header.UncompressedSize64 = header.CompressedSize64
		}
		cut := err != nil || at > min(z.data.Size(), z.zerosStart+maxDataZeros)
		if cut {
			header.CompressedSize64 = min(header.CompressedSize64, uint64(max(0, z.zerosStart-start)))
		}
		if cut && header.Method == zip.Store {
			// One byte more than there is, so that a reader meets the error.
			header.UncompressedSize64 = header.CompressedSize64 + 1
		}
		if err := z.addMember(header, func() (int64, error) { return start, nil }, cut); err != nil {
			return err
		}
		if cut {
			z.incomplete = cmp.Or(asIncomplete(err), &incompleteError{})
			z.incomplete.Member, z.incomplete.InsideMember = last, true
			return nil
		}
	}
}

// readLocalHeader reads the header at a position, and returns where the member's data starts. The name must lie before end.
func (z *zipReader) readLocalHeader(at, end int64) (header *zip.FileHeader, start int64, err error) {
	var fixed struct {
		Magic                         [4]byte
		Version, Flags, Method        uint16
		Time, Date                    uint16
		CRC, CompressedSize, Size     uint32
		NameLength, ExtraFieldsLength uint16
	}
	r := io.NewSectionReader(z.data, at, z.data.Size()-at)
	if err := binary.Read(r, binary.LittleEndian, &fixed); err != nil {
		return nil, 0, err
	}
	switch magic, nameStart := string(fixed.Magic[:]), at+int64(binary.Size(fixed)); {
	case magic == directoryMagic, nameStart >= end, magic == localMagic && nameStart+int64(fixed.NameLength) > end:
		return nil, 0, io.ErrUnexpectedEOF
	case magic != localMagic:
		return nil, 0, damageError("a member's header is not valid")
	}
	rest := make([]byte, int(fixed.NameLength)+int(fixed.ExtraFieldsLength))
	if _, err := io.ReadFull(r, rest); err != nil {
		return nil, 0, err
	}
	header = &zip.FileHeader{
		Name: string(rest[:fixed.NameLength]), Flags: fixed.Flags, Method: fixed.Method, CRC32: fixed.CRC, Modified: z.root.modified,
		CompressedSize64: uint64(fixed.CompressedSize), UncompressedSize64: uint64(fixed.Size),
	}
	const zip64, zip64Size = 1, 16
	for extra := rest[fixed.NameLength:]; len(extra) >= 4+zip64Size && fixed.Size == math.MaxUint32; {
		if binary.LittleEndian.Uint16(extra) == zip64 {
			header.UncompressedSize64, header.CompressedSize64 = binary.LittleEndian.Uint64(extra[4:]), binary.LittleEndian.Uint64(extra[12:])
		}
		extra = extra[min(len(extra), 4+int(binary.LittleEndian.Uint16(extra[2:]))):]
	}
	return header, at + int64(binary.Size(fixed)+len(rest)), nil
}

// readSizes fills in the sizes and CRC of a member that has a data descriptor, and returns where the next member starts.
func (z *zipReader) readSizes(header *zip.FileHeader, start int64) (next int64, err error) {
	end, err := z.findDescriptor(start)
	if err == nil && header.Method == zip.Deflate && end+descriptor32Size > z.zerosStart {
		// The zeros may have replaced part of the size.
		err = io.ErrUnexpectedEOF
	}
	if err == nil {
		return z.readDescriptor(header, start, end)
	}
	left := max(0, z.zerosStart-start)
	header.CompressedSize64 = uint64(left)
	if header.Method == zip.Store {
		// The last bytes may be the start of the descriptor.
		header.CompressedSize64 -= min(header.CompressedSize64, descriptor32Size-1)
	}
	if header.Method != zip.Deflate || asIncomplete(err) == nil {
		return 0, err
	}
	// Only decompressing the member shows its size. One byte is added, so that a reader meets the error.
	inflated := flate.NewReader(io.NewSectionReader(z.data, start, left))
	for header.UncompressedSize64 = 1; ; {
		n, readErr := io.CopyN(io.Discard, inflated, 1<<20)
		header.UncompressedSize64 += uint64(n)
		if err := context.Cause(z.ctx); err != nil {
			return 0, err
		}
		if err := z.limiter.check(int64(header.UncompressedSize64)); err != nil {
			return 0, err
		}
		if readErr != nil {
			return 0, err
		}
	}
}

// findDescriptor looks for a descriptor whose compressed size equals its distance from start.
func (z *zipReader) findDescriptor(start int64) (int64, error) {
	r := bufio.NewReaderSize(io.NewSectionReader(z.data, start, z.data.Size()-start), 8<<10)
	for at := start; ; {
		window, err := r.Peek(r.Size())
		if len(window) < descriptor32Size || z.ctx.Err() != nil {
			return 0, cmp.Or(context.Cause(z.ctx), err)
		}
		i := bytes.Index(window, []byte(descriptorMagic))
		switch {
		case i < 0 || i+descriptor32Size > len(window):
			i = len(window) - descriptor32Size
		case binary.LittleEndian.Uint32(window[i+8:]) == uint32(at+int64(i)-start):
			return at + int64(i), nil
		}
		skipped, _ := r.Discard(i + 1) // They have been peeked at.
		at += int64(skipped)
	}
}

// readDescriptor tells 32-bit sizes from 64-bit ones by the "PK" of the header that follows them.
func (z *zipReader) readDescriptor(header *zip.FileHeader, start, at int64) (next int64, err error) {
	var descriptor [descriptor64Size + 2]byte
	n, err := z.data.ReadAt(descriptor[:], at)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	header.CRC32, header.CompressedSize64 = binary.LittleEndian.Uint32(descriptor[4:]), uint64(at-start)
	if n >= descriptor64Size && binary.LittleEndian.Uint64(descriptor[8:]) == header.CompressedSize64 && string(descriptor[descriptor32Size:][:2]) != "PK" {
		header.UncompressedSize64 = binary.LittleEndian.Uint64(descriptor[16:])
		return at + descriptor64Size, nil
	}
	header.UncompressedSize64 = uint64(binary.LittleEndian.Uint32(descriptor[12:]))
	return at + descriptor32Size, nil
}
