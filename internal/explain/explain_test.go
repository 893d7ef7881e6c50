package explain

import (
	"bytes"
	"os"
	"testing"

	"kseg/internal/dev/dirtest"
	"kseg/internal/dev/logtest"
	"kseg/internal/locate"
)

// Whatever one byte of a batch becomes, the fields still give the file's bytes, each once.
func FuzzFieldsCoverTheBatch(f *testing.F) {
	for position := range uint8(90) {
		f.Add(position%3, position, uint8(0x81))
	}
	f.Fuzz(func(t *testing.T, magic, position, change uint8) {
		batch := logtest.Simple(int8(magic%3), 0, "value")
		p := dirtest.Partition(t, []logtest.Batch{batch, logtest.Simple(2, 1, "next")})
		log, err := os.ReadFile(p.Segments[0].Path)
		if err != nil {
			t.Fatal(err)
		}
		log[int(position)%len(batch.Bytes())] ^= change
		if err := os.WriteFile(p.Segments[0].Path, log, 0o644); err != nil {
			t.Fatal(err)
		}
		explained, err := Find(t.Context(), locate.Seeker{}, p, Target{ByPosition: true})
		if err != nil {
			t.Fatal(err)
		}
		var covered []byte
		explained.EmitFields(func(field *Field) {
			if !field.Decompressed {
				covered = append(covered, field.Bytes...)
			}
		})
		if !bytes.Equal(covered, log[:explained.Size]) {
			t.Errorf("the fields hold %x of %x", covered, log[:explained.Size])
		}
	})
}
