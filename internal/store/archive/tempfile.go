package archive

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

const (
	tempBlockSize = 256 << 10
	// spareSpace is left free on the disk, which may be a broker's.
	spareSpace = 64 << 20
)

// tempFile holds the extracted members. Blocks of zeros are left out of it.
type tempFile struct {
	*os.File
	limiter      *sizeLimiter
	size         int64
	block, zeros []byte
	// freeSpace returns the disk's free space, and bytesUntilCheck is how much may be written before it is called again.
	freeSpace       func(*os.File) int64
	bytesUntilCheck int64
}

func newTempFile(limiter *sizeLimiter) (*tempFile, error) {
	file, err := createNameless()
	if err != nil {
		return nil, tempFileError(err)
	}
	return &tempFile{File: file, limiter: limiter, block: make([]byte, tempBlockSize), zeros: make([]byte, tempBlockSize), freeSpace: freeSpace}, nil
}

// tempFileError does not wrap err, so that it is not mistaken for a fault of the input.
func tempFileError(err error) error {
	return fmt.Errorf("cannot be extracted into a temporary file (%s); set TMPDIR to another directory", err.Error())
}

// checkSpace checks that size more bytes fit on the disk.
func (t *tempFile) checkSpace(size int64) error {
	if size <= t.bytesUntilCheck {
		return nil
	}
	free := t.freeSpace(t.File) - spareSpace
	if size > free {
		return fmt.Errorf("needs at least %s more in %s to be extracted, and only %s is free; set TMPDIR to another directory",
			sizeText(size), os.TempDir(), sizeText(max(0, free)))
	}
	// Other programs write to the disk too, so the free space is checked again soon.
	t.bytesUntilCheck = min(free, spareSpace)
	return nil
}

// store copies up to size bytes of r, which belong in a member at position. It calls onRead with each block's size.
func (t *tempFile) store(r io.Reader, member *memberData, position, size int64, onRead func(int64) error) (kept int64, err error) {
	member.data = t.File
	for kept < size && err == nil {
		var n int
		n, err = io.ReadFull(r, t.block[:min(size-kept, tempBlockSize)])
		if err := onRead(int64(n)); err != nil {
			return kept, err
		}
		if !bytes.Equal(t.block[:n], t.zeros[:n]) {
			member.add(position+kept, t.size, int64(n))
			if err := t.write(t.block[:n]); err != nil {
				return kept, err
			}
		}
		kept += int64(n)
	}
	return kept, err
}

func (t *tempFile) write(block []byte) error {
	size := int64(len(block))
	if err := t.limiter.checkTempFile(t.size + size); err != nil {
		return err
	}
	if err := t.checkSpace(size); err != nil {
		return err
	}
	if _, err := t.Write(block); err != nil {
		return tempFileError(err)
	}
	t.size, t.bytesUntilCheck = t.size+size, t.bytesUntilCheck-size
	return nil
}
