package compressed

import (
	"errors"
	"testing"
)

func TestAnXZFilterIsNotDamage(t *testing.T) {
	t.Parallel()
	// These are the stream's and the block's header from xz --x86 --lzma2.
	head := []byte("\xfd\x37\x7a\x58\x5a\x00\x00\x04\xe6\xd6\xb4\x46\x02\x01\x04\x00\x21\x01\x16\x00\x0d\x86\x35\x1f")
	if _, err := decompress(head); !errors.Is(err, ErrUnsupportedFilter) {
		t.Error(err)
	}
	head[14]++
	if _, err := decompress(head); errors.Is(err, ErrUnsupportedFilter) || err == nil {
		t.Errorf("a damaged header gave %v", err)
	}
}
