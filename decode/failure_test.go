package decode_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"kseg/decode"
	"kseg/internal/dev/logtest"
)

// failingReader gives err from the nth read on.
type failingReader struct {
	io.ReaderAt
	n   int
	err error
}

func (f *failingReader) ReadAt(p []byte, position int64) (int, error) {
	if f.n--; f.n <= 0 {
		return 0, f.err
	}
	return f.ReaderAt.ReadAt(p, position)
}

func TestAnErrorThatIsNotTheMediumsEndsTheScan(t *testing.T) {
	t.Parallel()
	data := counting(2, 600).Bytes
	clear(data[20_000:24_096])
	whole := scanBytes(t, data)
	for _, cause := range []error{context.Canceled, io.ErrUnexpectedEOF, &fs.PathError{Op: "read", Err: syscall.EACCES}} {
		for n := 1; ; n++ {
			reader := &failingReader{bytes.NewReader(data), n, cause}
			scanner := decode.NewScanner(&decode.Log{Data: reader, Size: int64(len(data)), Named: true}, decode.Options{})
			var got []decode.Extent
			for scanner.Next() {
				got = append(got, scanner.Piece().Extent)
			}
			if reader.n > 0 {
				break
			}
			if !errors.Is(scanner.Err(), cause) || reader.n < 0 || !slices.EqualFunc(got, whole[:len(got)], sameExtent) {
				t.Fatalf("%v at read %d: got %v after %d more reads, and %s", cause, n, scanner.Err(), -reader.n, outline(got))
			}
		}
	}
}

func TestCancellingEndsAWaitForAStream(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	idle, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	go func() {
		_, _ = writer.Write(counting(2, 3).Bytes[:300])
		cancel()
	}()
	lists := make([][]decode.Extent, 1)
	pipeline := decode.Pipeline{
		Logs:      1,
		Open:      func(int) (*decode.Log, error) { return &decode.Log{Stream: idle, Named: true}, nil },
		NewWorker: func(func() error) decode.Worker { return &gatherer{lists: lists, stopAt: -1} },
	}
	if err := pipeline.Run(ctx); !errors.Is(err, context.Canceled) || len(lists[0]) > 2 {
		t.Errorf("the pipeline gave %v and %s", err, outline(lists[0]))
	}
	scanner := decode.NewScannerContext(ctx, &decode.Log{Stream: idle}, decode.Options{})
	if scanner.Next() || !errors.Is(scanner.Err(), context.Canceled) {
		t.Errorf("the scanner gave %v", scanner.Err())
	}
}

func TestZeroValuesAndASecondClose(t *testing.T) {
	t.Parallel()
	for _, scanner := range []*decode.Scanner{{}, decode.NewScanner(streamLog(counting(2, 3).Bytes), decode.Options{})} {
		scanner.Close()
		scanner.Close()
		records := scanner.Piece().Records()
		if scanner.Next() || scanner.Err() != nil || records.Next() || new(decode.Records).Next() {
			t.Errorf("a closed scanner goes on, or fails with %v", scanner.Err())
		}
	}
	if scanner := decode.NewScanner(&decode.Log{}, decode.Options{}); scanner.Next() || !errors.Is(scanner.Err(), decode.ErrEmpty) {
		t.Errorf("an empty Log gives %v", scanner.Err())
	}
	if err := new(decode.Pipeline).Run(t.Context()); err != nil {
		t.Errorf("an empty pipeline gives %v", err)
	}
	lists := make([][]decode.Extent, 2)
	noDone := decode.Pipeline{
		Logs: 2,
		Open: func(i int) (*decode.Log, error) {
			return fileLog([][]byte{counting(2, 2).Bytes, []byte("text")}[i]), nil
		},
		NewWorker: func(func() error) decode.Worker { return &gatherer{lists: lists, stopAt: -1} },
	}
	if err := noDone.Run(t.Context()); !errors.Is(err, decode.ErrText) || outline(lists[0]) != "[0 1]" {
		t.Errorf("without Done: %v and %s", err, outline(lists[0]))
	}
}

// Weighing the evidence reads backwards, so the log's end can move to before the scanner.
func TestALogCanVanishAtAnyRead(t *testing.T) {
	t.Parallel()
	gone := errors.New("connection reset")
	logtest.Draw(t, func(t *rapid.T) {
		scene := logtest.DrawSketch(t, logtest.AllTargets).Build()
		for turn := range 30 {
			log := sceneLog(scene)
			file := &failingReader{log.Data, turn / 2, []error{gone, io.EOF}[turn%2]}
			log.Data = file
			var last error
			for _, err := range decode.NewScanner(log, decode.Options{}).Pieces() {
				last = err
			}
			if file.n < 0 && errors.Is(file.err, gone) && !errors.Is(last, gone) {
				t.Fatalf("read %d failed, and the scan ended with %v", turn/2, last)
			}
		}
	})
}
