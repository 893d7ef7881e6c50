package decode

import (
	"errors"
	"fmt"

	"kseg/decode/codec"
	"kseg/format"
)

// ErrOverLimit means that a batch decompresses to more than the limit. It does
// not mean that the batch is corrupt.
var ErrOverLimit = codec.ErrTooLarge

// largeBuffers serve the batches that are too big for every worker to hold one.
// A pipeline has one set, used by whichever worker has the turn.
type largeBuffers struct {
	// stored holds a batch as it is in the file, and decompressed its records.
	stored, decompressed []byte
}

// decompressor decompresses into reused buffers.
type decompressor struct {
	decoder codec.Decoder
	buffer  []byte
	// ownLimit is the most that buffer may hold. A larger batch, up to limit, goes to the shared buffers.
	ownLimit, limit int
	// large returns the shared buffers, after waiting for them if it must.
	large func() *largeBuffers
}

func (d *decompressor) decompress(src []byte, h *format.Header) (out []byte, err error) {
	d.buffer, err = d.decoder.Decompress(d.buffer, src, h, d.ownLimit)
	if d.ownLimit >= d.limit || !errors.Is(err, ErrOverLimit) {
		return d.buffer, err
	}
	large := d.large()
	large.decompressed, err = d.decoder.Decompress(large.decompressed, src, h, d.limit)
	return large.decompressed, err
}

// Payload returns a batch's encoded records, decompressed if need be. For an
// uncompressed v0 or v1 message, that is the message itself.
func (p *Piece) Payload() ([]byte, error) {
	if !p.hasPayload {
		p.loadPayload()
	}
	return p.payload, p.payloadErr
}

// loadPayload is separate from Payload, so that Payload is inlined.
func (p *Piece) loadPayload() {
	p.payload, p.payloadErr = p.readPayload()
	p.hasPayload = true
}

func (p *Piece) readPayload() ([]byte, error) {
	switch {
	case p.Kind != Batch || len(p.Bytes) == 0:
		return nil, nil
	case p.Wrapper():
		return p.unwrap()
	case p.Magic < 2:
		return p.Bytes, nil
	case p.Codec() == format.None || len(p.Bytes) == format.HeaderSize:
		return p.Bytes[format.HeaderSize:], nil
	}
	return p.decompressor.decompress(p.Bytes[format.HeaderSize:], &p.Header)
}

// unwrap decompresses a v0 or v1 wrapper, and completes its header from the
// messages inside it.
func (p *Piece) unwrap() ([]byte, error) {
	var message format.Message
	_, err := message.Parse(p.Bytes)
	if p.hasExtraBytes = errors.Is(err, format.ErrMessageSlack); err != nil && !p.hasExtraBytes {
		return nil, fmt.Errorf("the wrapper: %w", err)
	}
	payload, err := p.decompressor.decompress(message.Value, &p.Header)
	if err != nil {
		return nil, err
	}
	var first format.Header
	count := int32(0)
	for rest := payload; len(rest) > 0 || count == 0; count++ {
		size, err := message.Parse(rest)
		if err != nil && !errors.Is(err, format.ErrMessageSlack) {
			return nil, fmt.Errorf("message %d in the wrapper: %w", count, err)
		}
		if count == 0 {
			first = message.Header
		}
		rest = rest[size:]
	}

	p.innerBase, p.innerLast = 0, message.LastOffset
	if p.Magic == 1 {
		p.innerBase = p.LastOffset - message.LastOffset
	}
	// The base offset is counted back from the wrapper's offset, also in v0 where inner offsets
	// are absolute, so that damage to the wrapper's offset is noticed.
	p.BaseOffset = p.LastOffset - max(0, message.LastOffset-first.BaseOffset)
	p.Count = count
	if p.Magic == 1 && !p.LogAppendTime() {
		p.BaseTimestamp = first.BaseTimestamp
	}
	return payload, nil
}
