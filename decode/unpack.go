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
	stored, unpacked []byte
}

// unpacker decompresses into reused buffers.
type unpacker struct {
	decoder codec.Decoder
	buffer  []byte
	// ownLimit bounds buffer, and limit a batch.
	ownLimit, limit int
	// large returns the shared buffers, after waiting for them if it must.
	large func() *largeBuffers
}

func (u *unpacker) decompress(src []byte, h *format.Header) (out []byte, err error) {
	u.buffer, err = u.decoder.Decompress(u.buffer, src, h, u.ownLimit)
	if u.ownLimit >= u.limit || !errors.Is(err, ErrOverLimit) {
		return u.buffer, err
	}
	large := u.large()
	large.unpacked, err = u.decoder.Decompress(large.unpacked, src, h, u.limit)
	return large.unpacked, err
}

// Payload returns a batch's encoded records, decompressed if need be. For an
// uncompressed v0 or v1 message, that is the message itself.
func (p *Piece) Payload() ([]byte, error) {
	if !p.unpacked {
		p.payload, p.payloadErr = p.unpack()
		p.unpacked = true
	}
	return p.payload, p.payloadErr
}

func (p *Piece) unpack() ([]byte, error) {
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
	return p.unpacker.decompress(p.Bytes[format.HeaderSize:], &p.Header)
}

// unwrap decompresses a v0 or v1 wrapper, and completes its header with what
// only the messages inside can tell.
func (p *Piece) unwrap() ([]byte, error) {
	var message format.Message
	_, err := message.Parse(p.Bytes)
	if p.slack = errors.Is(err, format.ErrMessageSlack); err != nil && !p.slack {
		return nil, fmt.Errorf("the wrapper: %w", err)
	}
	payload, err := p.unpacker.decompress(message.Value, &p.Header)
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
	// Counting back from the wrapper's offset keeps a damaged one in view in v0
	// too, where the inner offsets are absolute.
	p.BaseOffset = p.LastOffset - max(0, message.LastOffset-first.BaseOffset)
	p.Count = count
	if p.Magic == 1 && !p.LogAppendTime() {
		p.BaseTimestamp = first.BaseTimestamp
	}
	return payload, nil
}
