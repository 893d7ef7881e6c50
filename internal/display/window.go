package display

import (
	"encoding/binary"
	"errors"
)

// Window is what Kafka Streams and ksqlDB put after the key of a windowed table.
type Window struct {
	// End is -1 unless the window is a session.
	Start, End int64
	// Size counts the key's last bytes that hold the window. It is 0 if there is none.
	Size int
}

// The sizes of a window. WindowKeySchema writes the start, and in a changelog a sequence number
// after it. SessionKeySchema writes the end and then the start.
const (
	timeWindowSize      = 8
	changelogWindowSize = 12
	sessionWindowSize   = 16
)

var errNoWindow = errors.New("key: it does not end in a window")

// parseWindow reads the last size bytes of a key, if they can be a window.
func parseWindow(key []byte, size int) (Window, bool) {
	const year3000 = 32503680000000
	if size > len(key) || size != timeWindowSize && size != changelogWindowSize && size != sessionWindowSize {
		return Window{}, false
	}
	suffix := key[len(key)-size:]
	w := Window{Start: int64(binary.BigEndian.Uint64(suffix)), End: -1, Size: size}
	if size == sessionWindowSize {
		if w.Start, w.End = int64(binary.BigEndian.Uint64(suffix[8:])), w.Start; w.End < w.Start {
			return Window{}, false
		}
	}
	return w, 0 <= w.Start && max(w.Start, w.End) < year3000
}

// findWindow decides which of the three forms of window a key has, where no schema says how long the key is.
func findWindow(key []byte) (Window, bool) {
	const year2000, longestSession = 946684800000, 366 * 86_400_000
	if w, ok := parseWindow(key, sessionWindowSize); ok && len(key) > w.Size && w.Start > year2000 && w.End-w.Start < longestSession {
		return w, true
	}
	plain, isPlain := parseWindow(key, timeWindowSize)
	if stored, ok := parseWindow(key, changelogWindowSize); ok && (!isPlain || stored.Start > year2000) {
		return stored, true
	}
	return plain, isPlain
}

// decodeWindowedKey cuts the window off the key, and decodes the rest if it has a schema.
func (d *Decoder) decodeWindowedKey(r *Record) error {
	if d.schemaDecoder != nil {
		// Decoding an Avro key shows where it ends.
		if err := d.decodeSchemaKey(r, r.Record); err != nil || r.Window.Size > 0 {
			r.KeySide.Trailing = 0
			return err
		}
		r.clearDecoded()
	}
	window, found := findWindow(r.Key)
	if !found {
		r.DecodeErr = errNoWindow
		return nil
	}
	var err error
	if d.schemaDecoder != nil {
		d.unwindowed = *r.Record
		d.unwindowed.Key = r.Key[:len(r.Key)-window.Size]
		err = d.decodeSchemaKey(r, &d.unwindowed)
	}
	r.Window = window
	return err
}

// KeyWithoutWindow is the key without its window.
func (r *Record) KeyWithoutWindow() []byte { return r.Key[:len(r.Key)-r.Window.Size] }

// KeySuffix is the bytes after an Avro key that are not a window. They too make keys differ.
func (r *Record) KeySuffix() []byte {
	if r.Window.Size > 0 {
		return nil
	}
	return r.Key[len(r.Key)-r.KeySide.Trailing:]
}
