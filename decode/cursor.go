package decode

import (
	"context"
	"iter"
)

// Pieces scans the log on one core, until ctx ends. An error is the last that it yields.
func (l *Log) Pieces(ctx context.Context, options Options) iter.Seq2[*Piece, error] {
	return func(yield func(*Piece, error) bool) {
		scanner := NewScanner(l, options)
		defer scanner.Close()
		for piece, err := range scanner.Pieces() {
			if ctx.Err() != nil {
				piece, err = nil, ctx.Err()
			}
			if !yield(piece, err) || err != nil {
				return
			}
		}
	}
}
