package archive

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

const (
	spoolBlock = 256 << 10
	// spareSpace is left on the disk, which may be a broker's.
	spareSpace = 64 << 20
)

// spool is the temporary file. Blocks of zeros are left out of it.
type spool struct {
	*os.File
	budget       *budget
	size         int64
	block, zeros []byte
	// free is the disk's room, and room how much may be written before asking again.
	free func(*os.File) int64
	room int64
}

func newSpool(b *budget) (*spool, error) {
	file, err := createNameless()
	if err != nil {
		return nil, spoolError(err)
	}
	return &spool{File: file, budget: b, block: make([]byte, spoolBlock), zeros: make([]byte, spoolBlock), free: freeSpace}, nil
}

// spoolError wraps nothing, so that it is not taken for a fault of the input.
func spoolError(err error) error {
	return fmt.Errorf("cannot be unpacked into a temporary file (%s); set TMPDIR to another folder", err.Error())
}

// reserve sees that size more bytes will fit.
func (s *spool) reserve(size int64) error {
	if size <= s.room {
		return nil
	}
	free := s.free(s.File) - spareSpace
	if size > free {
		return fmt.Errorf("needs at least %s more in %s to unpack, which has %s to spare; set TMPDIR to another folder",
			sizeText(size), os.TempDir(), sizeText(max(0, free)))
	}
	// Others write to the disk too.
	s.room = min(free, spareSpace)
	return nil
}

// keep copies up to size bytes of r, as those of a member from position on. paid is
// told of each block.
func (s *spool) keep(r io.Reader, member *runs, position, size int64, paid func(int64) error) (kept int64, err error) {
	member.data = s.File
	for kept < size && err == nil {
		var n int
		n, err = io.ReadFull(r, s.block[:min(size-kept, spoolBlock)])
		if err := paid(int64(n)); err != nil {
			return kept, err
		}
		if !bytes.Equal(s.block[:n], s.zeros[:n]) {
			member.add(position+kept, s.size, int64(n))
			if err := s.write(s.block[:n]); err != nil {
				return kept, err
			}
		}
		kept += int64(n)
	}
	return kept, err
}

func (s *spool) write(block []byte) error {
	size := int64(len(block))
	if err := s.budget.checkStored(s.size + size); err != nil {
		return err
	}
	if err := s.reserve(size); err != nil {
		return err
	}
	if _, err := s.Write(block); err != nil {
		return spoolError(err)
	}
	s.size, s.room = s.size+size, s.room-size
	return nil
}
