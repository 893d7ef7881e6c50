package source

const (
	// firstReadBytes is small so that a look-up reads little. Reads double from there.
	firstReadBytes = 16 << 10
	// maxReadBytes is small enough to stay in the core's cache while the kernel copies it, the CRC is
	// computed and the records are parsed.
	maxReadBytes = 256 << 10
	cacheLine    = 64
)

// Window buffers a Source for a reader that mostly moves forward.
type Window struct {
	// WantedUntil, unless 0, is the position beyond which nothing is read ahead.
	WantedUntil int64

	src *Source
	// data is the part of buffer that holds the bytes from start on.
	buffer, data []byte
	start        int64
	readSize     int
}

// Reset empties the window and makes it read src.
func (w *Window) Reset(src *Source) {
	*w = Window{src: src, buffer: w.buffer, readSize: max(firstReadBytes, w.readSize)}
}

// At returns the buffered bytes from pos on: at least n, unless the log ends first.
func (w *Window) At(pos int64, n int) []byte {
	if skip := pos - w.start; skip >= 0 && skip+int64(n) <= int64(len(w.data)) {
		return w.data[skip:]
	}
	return w.refill(pos, n)
}

// Buffered returns the bytes from pos on that are buffered already.
func (w *Window) Buffered(pos int64) []byte {
	if skip := uint64(pos - w.start); skip < uint64(len(w.data)) {
		return w.data[skip:]
	}
	return nil
}

func (w *Window) refill(pos int64, n int) []byte {
	kept, want := w.Buffered(pos), int64(w.readSize)
	if w.WantedUntil > 0 {
		want = min(want, w.WantedUntil-pos)
	}
	size := max(n, int(min(want, w.src.Size-pos)))
	if size+cacheLine > len(w.buffer) {
		w.buffer = make([]byte, size+size/4+cacheLine)
	}
	// The kernel copies faster where a byte has the same place in its cache line on both sides.
	aligned := w.buffer[uint64(pos)%cacheLine:][:size]
	have := copy(aligned, kept)
	have += w.src.Read(aligned[have:], pos+int64(have), n-have)
	w.data, w.start = aligned[:have], pos
	w.readSize = min(2*w.readSize, maxReadBytes)
	return w.data
}

// Peek returns up to len(scratch) bytes at pos and leaves the buffer as it is.
func (w *Window) Peek(pos int64, scratch []byte) []byte {
	if held := w.Buffered(pos); len(held) >= len(scratch) {
		return held[:len(scratch)]
	}
	return scratch[:w.src.Read(scratch, pos, len(scratch))]
}
