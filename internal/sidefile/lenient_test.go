package sidefile

import (
	"maps"
	"testing"

	"kseg/internal/kafka"
)

func TestOnlyWholeLinesAreReadOfADamagedFile(t *testing.T) {
	t.Parallel()
	a, b := kafka.TopicPartition{Topic: "a.b", Number: 1}, kafka.TopicPartition{Topic: "--c", Number: 0}
	both, first := Offsets{a: 10, b: 25}, Offsets{a: 10}
	for text, want := range map[string]Offsets{
		string(EncodeOffsets(both)):                      both,
		"\ufeff0 \r\n2\r\n\r\na.b  1 10\r\n--c 0 25\r\n": both,
		"0\n2\na.b 1 10\n--c 0 25\n\x00\x00":             both,
		"0\n2\na.b 1 10\n--c 0 2":                        first,
		"0\n2\na.b 1 10\n--c 0 2\x00\x00":                first,
		"0\n2\na.b 1 10\n\x00\x00c 0 25\n":               first,
	} {
		if got, complete := ParseOffsetsLenient(text); !maps.Equal(got, want) || complete != (len(want) == 2) {
			t.Errorf("%q gives %v, complete: %v", text, got, complete)
		}
	}
}

// Whatever is read leniently is written in a form that a broker reads.
func FuzzLenient(f *testing.F) {
	f.Add([]byte("0\n2\n0 0\n3 17\n"))
	f.Add([]byte("0\n1\norders 0 12\n\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		epochs, _ := ParseEpochsLenient(string(text))
		if again, err := ParseEpochs(string(EncodeEpochs(epochs))); err != nil || len(again) != len(epochs) {
			t.Errorf("%v gives %v, %v", epochs, again, err)
		}
		offsets, _ := ParseOffsetsLenient(string(text))
		if again, complete := ParseOffsetsLenient(string(EncodeOffsets(offsets))); !complete || !maps.Equal(again, offsets) {
			t.Errorf("%v gives %v", offsets, again)
		}
	})
}
