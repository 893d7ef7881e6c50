package logtest

import (
	"fmt"
	"math/rand/v2"

	"kseg/format"
)

// Epoch is the time of the first record that Orders makes.
const Epoch = 1_790_000_000_000

// Orders makes an endless, seeded log of JSON records, a millisecond apart.
type Orders struct {
	Codec    format.Codec
	PerBatch int
	// Next is the next record's offset.
	Next   int64
	random *rand.Rand
}

// Batch makes the next batch.
func (o *Orders) Batch() Batch {
	if o.random == nil {
		o.random = rand.New(rand.NewPCG(1, uint64(o.Next)))
	}
	r := o.random
	statuses := []string{"created", "paid", "packed", "shipped", "returned"}
	b := Batch{Magic: 2, Codec: o.Codec, Producer: &Producer{ID: 7, Sequence: int32(o.Next % (1 << 31))}}
	for range o.PerBatch {
		value := fmt.Appendf(make([]byte, 0, 224),
			`{"orderId":"%016x","customerId":%d,"status":"%s","items":[{"sku":"SKU-%d","quantity":%d,"priceCents":%d}],`+
				`"currency":"EUR","warehouse":"north-%d","createdAt":%d}`,
			r.Uint64(), r.IntN(1_000_000), statuses[r.IntN(len(statuses))], r.IntN(100_000), 1+r.IntN(9), r.IntN(100_000), r.IntN(10), Epoch+o.Next)
		key := fmt.Appendf(nil, "order-%d", r.IntN(1_000_000))
		b.Records = append(b.Records, Record{Offset: o.Next, Timestamp: Epoch + o.Next, Key: key, Value: value})
		o.Next++
	}
	return b
}
