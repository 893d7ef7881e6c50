package clitest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"kseg/format"
	"kseg/index"
	"kseg/internal/dev/logtest"
)

// fakeBroker works on one partition in the order that Kafka does.
type fakeBroker struct {
	t          *testing.T
	dir        string
	orders     logtest.Orders
	bases      []int64
	size       int64
	indexes    *index.Builder
	allocation int64
}

func (b *fakeBroker) do(err error) {
	if err != nil {
		b.t.Error(err)
	}
}

func (b *fakeBroker) path(extension string) string {
	return logtest.Path(b.dir, b.bases[len(b.bases)-1], extension)
}

func (b *fakeBroker) writeAt(extension string, data []byte, position int64) {
	file, err := os.OpenFile(b.path(extension), os.O_WRONLY|os.O_CREATE, 0o644)
	b.do(err)
	_, err = file.WriteAt(data, position)
	b.do(err)
	b.do(file.Close())
}

func (b *fakeBroker) roll() {
	if b.indexes != nil {
		b.indexes.Seal()
		b.writeAt(".timeindex", b.indexes.Times, 0)
		b.do(os.Truncate(b.path(".index"), int64(len(b.indexes.Offsets))))
		b.do(os.Truncate(b.path(".timeindex"), int64(len(b.indexes.Times))))
		b.do(os.Truncate(b.path(".log"), b.size))
	}
	b.bases, b.size, b.indexes = append(b.bases, b.orders.Next), 0, index.NewBuilder(b.orders.Next, 0)
	b.writeAt(".log", make([]byte, b.allocation), 0)
	b.writeAt(".index", make([]byte, 2400), 0)
	b.writeAt(".timeindex", make([]byte, 2400), 0)
	b.writeAt(".snapshot", index.EncodeSnapshot(nil), 0)
	if len(b.bases) > 4 {
		for _, extension := range []string{".log", ".index", ".timeindex", ".snapshot"} {
			old := logtest.Path(b.dir, b.bases[0], extension)
			b.do(os.Rename(old, old+".deleted"))
			defer os.Remove(old + ".deleted")
		}
		b.bases = b.bases[1:]
	}
}

// append writes a batch in two halves, as a reader may see a large write.
func (b *fakeBroker) append() {
	batch := b.orders.Batch()
	data := batch.Bytes()
	b.writeAt(".log", data[:len(data)/2], b.size)
	time.Sleep(200 * time.Microsecond)
	b.writeAt(".log", data[len(data)/2:], b.size+int64(len(data)/2))
	b.indexes.Add(&format.Header{LastOffset: b.orders.Next - 1, MaxTimestamp: batch.MaxTimestamp()}, b.size)
	b.size += int64(len(data))
	b.writeAt(".index", b.indexes.Offsets, 0)
	b.writeAt(".timeindex", b.indexes.Times, 0)
}

// truncate empties the active segment, as a follower does after an election.
func (b *fakeBroker) truncate() {
	base := b.bases[len(b.bases)-1]
	b.writeAt(".index", make([]byte, 2400), 0)
	b.writeAt(".timeindex", make([]byte, 2400), 0)
	b.do(os.Truncate(b.path(".log"), 0))
	b.orders.Next, b.size, b.indexes = base, 0, index.NewBuilder(base, 0)
}

func startBroker(t *testing.T, allocation int64, rolls bool) (dir string) {
	t.Helper()
	b := &fakeBroker{t: t, dir: filepath.Join(t.TempDir(), "orders-0"), orders: logtest.Orders{PerBatch: 20}, allocation: allocation}
	write(t, filepath.Join(b.dir, "../meta.properties"), nil)
	check(t, os.Mkdir(b.dir, 0o755))
	b.roll()
	b.append()
	b.append()
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for step := 1; context.Cause(t.Context()) == nil; step++ {
			switch b.append(); {
			case rolls && step%7 == 0:
				b.roll()
			case rolls && step%17 == 0:
				b.truncate()
			}
		}
	})
	return b.dir
}

func TestALiveBrokerGivesNoFalseError(t *testing.T) {
	for _, allocation := range []int64{0, 64 << 10} {
		t.Run(fmt.Sprint("preallocating ", allocation), func(t *testing.T) {
			dir := startBroker(t, allocation, true)
			for range 300 {
				if r := kseg("verify", "--strict", "--now", now, filepath.Dir(dir)); r.exit != 0 {
					t.Fatalf("%v", r)
				}
			}
		})
	}
}

func TestALiveBrokerHidesNoRealError(t *testing.T) {
	dir := startBroker(t, 0, false)
	file, err := os.OpenFile(logtest.Path(dir, 0, ".log"), os.O_WRONLY, 0)
	check(t, err)
	_, err = file.WriteAt([]byte("damage"), 100)
	check(t, err)
	check(t, file.Close())
	for range 10 {
		errors := slices.DeleteFunc(jsonOf(t, 1, "finding", "verify", "--now", now, dir), func(f row) bool { return f.text("severity") == "note" })
		same(t, "errors", column(errors, "code position"), []string{"bad-crc 0"})
	}
}

func TestATailThatIsStillGrowingIsNotTorn(t *testing.T) {
	whole := logtest.Simple(2, 0, string(make([]byte, 1<<20))).Bytes()
	file, err := os.Create(logtest.Path(t.TempDir(), 0, ".log"))
	check(t, err)
	_, err = file.Write(whole[:100])
	check(t, err)
	var writing sync.WaitGroup
	t.Cleanup(writing.Wait)
	writing.Go(func() {
		defer file.Close()
		for i := 100; t.Context().Err() == nil; i++ {
			if _, err := file.Write(whole[i : i+1]); err != nil {
				t.Error(err)
			}
			time.Sleep(time.Millisecond)
		}
	})
	contains(t, fmt.Sprint(column(jsonOf(t, 0, "finding", "verify", file.Name()), "severity code")), "note file-changed")
}
