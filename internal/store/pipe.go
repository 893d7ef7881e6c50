package store

import (
	"context"
	"io"
	"os"
	"strings"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Pipe is an input that can be read once. A caller that reads its first bytes puts them back, by replacing Reader.
type Pipe struct {
	io.Reader
	file *os.File
}

// Close closes a named pipe, and leaves standard input open.
func (p *Pipe) Close() error {
	if p.file == nil {
		return nil
	}
	return p.file.Close()
}

// SetStdin gives the tree standard input, which is then to be read through the result.
func (t *Tree) SetStdin(ctx context.Context, stdin io.Reader) *Pipe {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.pipes[Stdin] = &Pipe{Reader: &meteredStream{ctx, stdin, t.Meter}}
	return t.pipes[Stdin]
}

// OpenPipe opens a named pipe, once, and waits for its writer: until one comes, it looks empty.
func (t *Tree) OpenPipe(ctx context.Context, path string) (*Pipe, error) {
	t.mutex.RLock()
	pipe := t.pipes[path]
	t.mutex.RUnlock()
	switch {
	case pipe != nil:
		return pipe, nil
	case path == Stdin:
		return &Pipe{Reader: strings.NewReader("")}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.pipes[path] = &Pipe{&meteredStream{ctx, file, t.Meter}, file}
	return t.pipes[path], nil
}
