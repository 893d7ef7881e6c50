package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/zlib"

	"kseg/internal/value/emit"
	"kseg/internal/value/protobuf"
)

// bodyDecoder decodes what follows a schema id, with a given schema.
type bodyDecoder struct {
	// framing is the value of --framing.
	framing        Framing
	out            emit.Buffer
	protobuf       protobuf.Decoder
	messageIndexes []int64

	zlib       io.ReadCloser
	compressed bytes.Reader
	inflated   bytes.Buffer
}

// fitsExactly reports whether the last decoding has used all bytes, and found every Protobuf field in the schema.
func (b *bodyDecoder) fitsExactly(last Decoded) bool {
	return last.usedAllBytes() && !b.protobuf.SkippedFields
}

func (b *bodyDecoder) decodeUnframed(c *compiledSchema, data []byte) Decoded {
	if c.err != nil {
		return Decoded{SchemaID: -1, Err: c.err}
	}
	result := b.decodeBody(c, c.message, data, false)
	result.SchemaID = -1
	return result
}

// decodeFramed decodes a frame's body. named is the message that the user named, if c stands in for the frame's schema.
func (b *bodyDecoder) decodeFramed(c *compiledSchema, f *frame, named *protobuf.Message) Decoded {
	err := c.err
	if err == nil && f.zlib {
		err = b.inflate(f)
	}
	switch {
	case err != nil:
		return Decoded{SchemaID: c.id, Err: err}
	case c.protobuf != nil:
		return b.decodeProtobuf(c, f, named)
	case c.avro == nil:
		return b.decodeBody(c, nil, f.body, true)
	case f.avroJSON:
		return b.decodeAvroJSON(c, f.body)
	}
	// Confluent's serializer writes a value of the schema "bytes" with no length. The others write the length.
	withoutLength := f.framing == Confluent || f.framing == Auto
	result := b.decodeBody(c, nil, f.body, withoutLength)
	// Without headers, nothing says that Apicurio has written Avro as JSON.
	if !result.usedAllBytes() && f.framing.allows(Apicurio) && json.Valid(f.body) {
		if text := b.decodeAvroJSON(c, f.body); text.Err == nil || f.body[0] == '{' {
			return text
		}
		return b.decodeBody(c, nil, f.body, withoutLength)
	}
	return result
}

// maxInflatedBytes limits the body of a compressed frame. Its JSON could not be larger.
const maxInflatedBytes = 128 << 20

// inflate replaces the frame's body with the decompressed one.
func (b *bodyDecoder) inflate(f *frame) (err error) {
	b.compressed.Reset(f.body)
	if b.zlib == nil {
		b.zlib, err = zlib.NewReader(&b.compressed)
	} else {
		err = b.zlib.(zlib.Resetter).Reset(&b.compressed, nil)
	}
	// One large value should not hold its memory for the rest of the run.
	if b.inflated.Reset(); b.inflated.Cap() > 1<<20 {
		b.inflated = bytes.Buffer{}
	}
	if err == nil {
		_, err = b.inflated.ReadFrom(io.LimitReader(b.zlib, maxInflatedBytes+1))
	}
	switch {
	case err != nil:
		return fmt.Errorf("its body cannot be decompressed: %w", err)
	case b.inflated.Len() > maxInflatedBytes:
		return fmt.Errorf("its body decompresses to more than the limit of %d MiB", maxInflatedBytes>>20)
	case b.compressed.Len() > 0:
		return fmt.Errorf("%d bytes follow its compressed body", b.compressed.Len())
	}
	f.zlib, f.rest, f.body = false, b.inflated.Bytes(), b.inflated.Bytes()
	return nil
}

func (b *bodyDecoder) decodeAvroJSON(c *compiledSchema, text []byte) Decoded {
	if err := checkUTF8AndDepth(text); err != nil {
		return schemaMismatch(c, err)
	}
	body, err := c.avro.FromJSON(text)
	if err != nil {
		return schemaMismatch(c, err)
	}
	return b.decodeBody(c, nil, body, false)
}

func (b *bodyDecoder) decodeBody(c *compiledSchema, message *protobuf.Message, body []byte, withoutLength bool) Decoded {
	b.out.Reset(len(body))
	b.protobuf.SkippedFields = false
	var trailing int
	var err error
	switch {
	case message != nil:
		err = b.protobuf.Decode(&b.out, message, body)
	case c.avro == nil:
		err = compactJSON(&b.out, body)
	case withoutLength && c.avro.IsBytes():
		err = c.avro.DecodeBytes(&b.out, body)
	default:
		trailing, err = c.avro.Decode(&b.out, body)
	}
	if err != nil {
		return schemaMismatch(c, err)
	}
	return Decoded{JSON: b.out.JSON, SchemaID: c.id, Trailing: trailing, UnknownFields: b.protobuf.SkippedFields}
}

func schemaMismatch(c *compiledSchema, err error) Decoded {
	return Decoded{SchemaID: c.id, Err: fmt.Errorf("it does not fit %s: %w", c.label, err)}
}

func checkUTF8AndDepth(text []byte) error {
	if !utf8.Valid(text) {
		return emit.ErrNotUTF8
	}
	if isNestedTooDeep(text) {
		return emit.ErrTooDeep
	}
	return nil
}

// compactJSON writes the body of a JSON Schema value. Like a consumer by default, it does not check it against the schema.
func compactJSON(out *emit.Buffer, text []byte) error {
	if err := checkUTF8AndDepth(text); err != nil {
		return err
	}
	buffer := bytes.NewBuffer(out.JSON)
	if err := json.Compact(buffer, text); err != nil {
		return fmt.Errorf("it is not JSON: %w", err)
	}
	out.JSON = buffer.Bytes()
	return nil
}

func isNestedTooDeep(text []byte) bool {
	if len(text) <= emit.MaxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= emit.MaxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > emit.MaxDepth
}
