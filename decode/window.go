package decode

const (
	// firstRead is small so that a look-up reads little. Reads double from there.
	firstRead = 16 << 10
	// fullRead keeps a chunk in the core's own cache from the kernel's copy,
	// through the CRC, to the records.
	fullRead = 256 << 10
)

// window buffers a source for a reader that mostly moves forward.
type window struct {
	src      *source
	data     []byte
	start    int64
	readSize int
	// wantedUntil, unless 0, is where reading ahead stops paying.
	wantedUntil int64
}

func (w *window) reset(src *source, readSize int) {
	*w = window{src: src, data: w.data[:0], readSize: readSize}
}

// at returns the buffered bytes from pos on: at least n, unless the log ends first.
func (w *window) at(pos int64, n int) []byte {
	if skip := pos - w.start; skip >= 0 && skip+int64(n) <= int64(len(w.data)) {
		return w.data[skip:]
	}
	return w.refill(pos, n)
}

func (w *window) refill(pos int64, n int) []byte {
	var kept []byte
	if skip := pos - w.start; skip >= 0 && skip < int64(len(w.data)) {
		kept = w.data[skip:]
	}
	want := int64(w.readSize)
	if w.wantedUntil > 0 {
		want = min(want, w.wantedUntil-pos)
	}
	size := max(n, int(min(want, w.src.size-pos)))
	if size > cap(w.data) {
		w.data = make([]byte, size+size/4)
	}
	buffer := w.data[:size]
	have := copy(buffer, kept)
	have += w.src.read(buffer[have:], pos+int64(have), n-have)
	w.data, w.start = buffer[:have], pos
	w.readSize = min(2*w.readSize, fullRead)
	return w.data
}

// peek returns up to len(scratch) bytes at pos and leaves the buffer as it is.
func (w *window) peek(pos int64, scratch []byte) []byte {
	if skip := pos - w.start; skip >= 0 && skip+int64(len(scratch)) <= int64(len(w.data)) {
		return w.data[skip : skip+int64(len(scratch))]
	}
	return scratch[:w.src.read(scratch, pos, len(scratch))]
}
