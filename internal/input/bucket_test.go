package input_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"kseg/decode"
	"kseg/internal/dev/buckettest"
	"kseg/internal/dev/logtest"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/store"
)

// memoryStore is a store of files in memory, which counts its listings.
type memoryStore struct {
	files  fstest.MapFS
	listed chan string
}

func newMemoryStore() *memoryStore { return &memoryStore{fstest.MapFS{}, make(chan string, 10_000)} }

func (m *memoryStore) put(key string, data []byte) { m.files[key] = &fstest.MapFile{Data: data} }

func (m *memoryStore) List(_ context.Context, dir string) (entries []store.Entry, err error) {
	m.listed <- dir
	found, err := m.files.ReadDir(filepath.ToSlash(filepath.Clean(dir)))
	for _, entry := range found {
		entries = append(entries, store.Entry{Name: entry.Name(), Dir: entry.IsDir()})
	}
	return entries, err
}

func (m *memoryStore) Stat(_ context.Context, path string) (fs.FileInfo, error) {
	return m.files.Stat(filepath.ToSlash(filepath.Clean(path)))
}

type memoryFile struct {
	*strings.Reader
	info fs.FileInfo
}

func (memoryFile) Close() error        { return nil }
func (f memoryFile) Info() fs.FileInfo { return f.info }

func (m *memoryStore) Open(ctx context.Context, path string) (store.File, error) {
	info, err := m.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	data, err := m.files.ReadFile(filepath.ToSlash(path))
	return memoryFile{strings.NewReader(string(data)), info}, err
}

func (m *memoryStore) resolve(scope input.Options, paths ...string) input.Result {
	return input.Find(logdir.NewFiles(context.Background(), store.NewTree(m)), paths, scope)
}

func (m *memoryStore) listings() (dirs []string) {
	for len(m.listed) > 0 {
		dirs = append(dirs, filepath.ToSlash(<-m.listed))
	}
	slices.Sort(dirs)
	return dirs
}

// valuesIn reads a partition, in which anything but a sound batch shows as "damage".
func valuesIn(t rapid.TB, p *logdir.Partition) (values []string) {
	for _, segment := range p.Segments {
		log, err := segment.Open()
		if err != nil {
			t.Fatalf("%s: %v", segment.Path, err)
		}
		scanner := decode.NewScanner(&log.Log, decode.Options{})
		for scanner.Next() {
			if !scanner.Piece().Sound() {
				values = append(values, "damage")
				continue
			}
			for records := scanner.Piece().Records(); records.Next(); {
				values = append(values, string(records.Value))
			}
		}
		scanner.Close()
		log.Close()
	}
	return values
}

func valuesOf(h buckettest.History, first, until int64) (values []string) {
	for offset := first; offset < until; offset++ {
		values = append(values, h.Value(offset))
	}
	return values
}

func onlyPartition(t rapid.TB, result input.Result) *logdir.Partition {
	found := result.Load()
	if len(found.Partitions) != 1 || len(found.Failures) > 0 {
		t.Fatalf("found %+v", found)
	}
	return found.Partitions[0]
}

// Leaders roll where they like, upload twice, die in an upload, and are replaced by one that lacks their records.
func TestAnyUploadsGiveTheLatestLeadersLogOnce(t *testing.T) {
	t.Parallel()
	logtest.Draw(t, func(t *rapid.T) {
		const end = 90
		offset := func(label string, from, to int64) int64 { return 3 * rapid.Int64Range(from/3, to/3).Draw(t, label) }
		layout, m := buckettest.Layout(rapid.IntRange(0, 3).Draw(t, "layout")), newMemoryStore()
		bucket := buckettest.Orders(layout, m.put)
		truth := buckettest.History{{0, 0}}
		for len(truth) < 4 && rapid.Bool().Draw(t, "election") {
			last := truth[len(truth)-1]
			if start := last[1] + offset("term", 3, 30); start < end {
				// The old leader went on, and uploaded that.
				if rapid.Bool().Draw(t, "unclean") {
					middle := start + offset("stale", 3, 30)
					bucket.Upload(truth, offset("stale base", 0, start-3), middle)
					bucket.Upload(truth, middle, middle+offset("more stale", 3, 60))
				}
				truth = append(truth, [2]int64{last[0] + 2, start})
			}
		}
		// In Pinterest's layout a later upload of one base replaces the earlier, so only the cover comes last.
		for range rapid.IntRange(0, 4).Draw(t, "extras") {
			first := offset("extra base", 0, end-3)
			key := bucket.Upload(truth, first, offset("extra end", first+3, end))
			if layout != buckettest.Pinterest && rapid.Bool().Draw(t, "unfinished") {
				log := m.files[key+".log"].Data
				maps.DeleteFunc(m.files, func(name string, _ *fstest.MapFile) bool { return strings.HasPrefix(name, key) })
				m.put(key+".log", log[:rapid.IntRange(0, len(log)).Draw(t, "uploaded")])
			}
		}
		for next, first := int64(0), int64(0); next < end; first = offset("base", first+3, next) {
			next = offset("end", next+3, min(end, next+40))
			bucket.Upload(truth, first, next)
		}
		p := onlyPartition(t, m.resolve(input.Options{}, bucket.Folder()))
		if got := valuesIn(t, p); !slices.Equal(got, valuesOf(truth, 0, end)) || len(p.MisnamedLogs)+len(p.OrphanedIndexes) > 0 {
			t.Fatalf("got %v of %v from %v", got, truth, slices.Sorted(maps.Keys(m.files)))
		}
	})
}

func TestAnEarlierEpochWinsIfTheLatestLeaderHasIt(t *testing.T) {
	t.Parallel()
	// Leader 1 took over at 9, and uploaded. Leader 2 had more of epoch 0, and none of epoch 1.
	first, second := buckettest.History{{0, 0}, {1, 9}}, buckettest.History{{0, 0}, {2, 21}}
	for layout := range buckettest.Pinterest + 1 {
		m := newMemoryStore()
		bucket := buckettest.Orders(layout, m.put)
		stale := bucket.Upload(first, 0, 30)
		bucket.Upload(second, 6, 18)
		bucket.Upload(second, 18, 27)
		p := onlyPartition(t, m.resolve(input.Options{}, bucket.Folder()))
		if got := valuesIn(t, p); !slices.Equal(got, valuesOf(second, 0, 27)) {
			t.Errorf("layout %d gives %v", layout, got)
		}
		if said := p.Remote.Findings(p); len(said) != 1 || filepath.ToSlash(said[0].File) != stale+".log" || said[0].FirstOffset != 9 || said[0].LastOffset != 29 {
			t.Errorf("layout %d says %+v", layout, said)
		}
	}
}

func TestADeposedLeadersUploadsBeyondTheEndAreLeftOutWhole(t *testing.T) {
	t.Parallel()
	old, latest := buckettest.History{{0, 0}}, buckettest.History{{0, 0}, {1, 12}}
	for layout := range buckettest.Pinterest + 1 {
		m := newMemoryStore()
		bucket := buckettest.Orders(layout, m.put)
		bucket.Upload(old, 0, 30)
		bucket.Upload(old, 30, 60)
		bucket.Upload(latest, 6, 30)
		if got := valuesIn(t, onlyPartition(t, m.resolve(input.Options{}, bucket.Folder()))); !slices.Equal(got, valuesOf(latest, 0, 30)) {
			t.Errorf("layout %d gives %v", layout, got)
		}
	}
}

// putDisk writes a broker's partition, with segments between the given offsets.
func putDisk(m *memoryStore, h buckettest.History, topicID string, bounds ...int64) {
	disk := buckettest.Orders(buckettest.Pinterest, m.put)
	disk.Prefix = "data/"
	for i, first := range bounds[:len(bounds)-1] {
		disk.Upload(h, first, bounds[i+1])
	}
	delete(m.files, "data/orders-0/offset.wm")
	m.put("data/orders-0/leader-epoch-checkpoint", h.Checkpoint(bounds[len(bounds)-1]))
	m.put("data/orders-0/partition.metadata", []byte("version: 0\ntopic_id: "+topicID))
	m.put("data/log-start-offset-checkpoint", []byte("0\n1\norders 0 9\n"))
}

func TestJoiningABucketToADisk(t *testing.T) {
	t.Parallel()
	old, latest := buckettest.History{{0, 0}}, buckettest.History{{0, 0}, {3, 24}}
	for name, c := range map[string]struct {
		bucket, disk buckettest.History
		bounds       []int64
		want         []string
		codes        string
	}{
		"the disk rolled elsewhere":      {latest, latest, []int64{21, 33, 60}, valuesOf(latest, 9, 60), ""},
		"the disk is an older copy":      {latest, latest, []int64{21, 27, 30}, valuesOf(latest, 9, 36), ""},
		"the disk is a deposed leader's": {latest, old, []int64{21, 45}, valuesOf(latest, 9, 36), "upload-diverged"},
		"the bucket is":                  {old, latest, []int64{24, 45}, valuesOf(latest, 9, 45), "upload-diverged"},
	} {
		for layout := range buckettest.Pinterest + 1 {
			m := newMemoryStore()
			bucket := buckettest.Orders(layout, m.put)
			bucket.Prefix = "bucket/"
			for first := int64(0); first < 36; first += 9 {
				bucket.Upload(c.bucket, first, first+9)
			}
			putDisk(m, c.disk, bucket.TopicID, c.bounds...)
			p := onlyPartition(t, m.resolve(input.Options{Remote: []string{"bucket"}}, "data"))
			var codes string
			for _, f := range p.Remote.Findings(p) {
				codes += string(f.Code)
			}
			if got := valuesIn(t, p); !slices.Equal(got, c.want) || codes != c.codes {
				t.Errorf("%s, layout %d: got %v and %q", name, layout, got, codes)
			}
		}
	}
}

func TestAnEarlierTopicOfTheSameNameIsNotJoined(t *testing.T) {
	t.Parallel()
	m, h := newMemoryStore(), buckettest.History{{0, 0}}
	bucket := buckettest.Orders(buckettest.Aiven, m.put)
	bucket.Prefix = "bucket/"
	bucket.Upload(h, 0, 21)
	putDisk(m, h, buckettest.ID(99), 21, 30)
	p := onlyPartition(t, m.resolve(input.Options{Remote: []string{"bucket"}}, "data"))
	said := p.Remote.Findings(p)
	if got := valuesIn(t, p); !slices.Equal(got, valuesOf(h, 21, 30)) || len(said) != 1 || said[0].FirstOffset != 9 || said[0].LastOffset != 20 {
		t.Errorf("got %v and %+v", got, said)
	}
}

func namesOf(found logdir.Found) string {
	var names []string
	for _, p := range found.Partitions {
		names = append(names, fmt.Sprintf("%s-%d", p.Topic, p.Number))
	}
	for _, err := range found.Failures {
		names = append(names, err.Error())
	}
	return strings.Join(names, " ")
}

func threeTopics(layout buckettest.Layout, prefix string) *memoryStore {
	m := newMemoryStore()
	for i, topic := range []string{"orders", "back-orders", "shard-1"} {
		for _, number := range []int{0, 2, 10} {
			p := buckettest.Partition{Layout: layout, Prefix: prefix, Topic: topic, TopicID: buckettest.ID(i), Number: number, ChunkSize: 200, Put: m.put}
			p.Upload(buckettest.History{{0, 0}}, 0, 3)
		}
	}
	return m
}

func TestAPickListsOnlyWhatItTakes(t *testing.T) {
	t.Parallel()
	for layout := range buckettest.Pinterest + 1 {
		for want, pick := range map[string]input.Filter{
			"orders-0 orders-2 orders-10":      {Topics: []string{"orders"}},
			"back-orders-2 orders-2":           {Topics: []string{"*ord?rs"}, Partitions: []int32{2}},
			"shard-1-0 shard-1-10":             {Topics: []string{"shard-1", "none"}, Partitions: []int32{10, 0}},
			"back-orders-2 orders-2 shard-1-2": {Partitions: []int32{2}},
		} {
			m := threeTopics(layout, "b/")
			if got := namesOf(m.resolve(input.Options{Filter: pick}, "b").Load()); got != want {
				t.Errorf("layout %d, %v: got %s", layout, pick, got)
			}
			partitions := slices.DeleteFunc(slices.Compact(m.listings()), func(dir string) bool {
				entries, _ := m.files.ReadDir(dir)
				return entries[0].IsDir()
			})
			if len(partitions) != len(strings.Fields(want)) {
				t.Errorf("layout %d, %v: listed %v", layout, pick, partitions)
			}
		}
	}
}

func TestAKeyPrefixNeedNotEndInASlash(t *testing.T) {
	t.Parallel()
	m := threeTopics(buckettest.Aiven, "b/prod")
	for want, glob := range map[string]string{"orders-2": "orders", "shard-1-2": "s*", "": "prodorders"} {
		if got := namesOf(m.resolve(input.Options{Filter: input.Filter{Topics: []string{glob}, Partitions: []int32{2}}}, "b").Load()); got != want {
			t.Errorf("%s: got %s", glob, got)
		}
	}
}

func TestResolvingLeavesMostPartitionsUnlisted(t *testing.T) {
	t.Parallel()
	for layout, want := range map[buckettest.Layout]int{buckettest.Aiven: 1 + 3, buckettest.KafkaTest: 1 + 1, buckettest.Pinterest: 1 + 1} {
		m := threeTopics(layout, "b/")
		found := m.resolve(input.Options{}, "b")
		if listed := m.listings(); len(listed) != want || len(found.Sources) != 9 {
			t.Errorf("layout %d: listed %v for %d partitions", layout, listed, len(found.Sources))
		}
	}
}

func TestWhatAFolderTurnsOutToBe(t *testing.T) {
	t.Parallel()
	const log, id = "/00000000000000000000.log", "-7-L8aKXCQx2pK-2II5cOsQ"
	for files, want := range map[string]string{
		"b/x" + id + "/1/orders-3" + log:                                        "orders-3",
		"b/orders-1" + log + " b/orders-1/00000000000000000005" + id + ".log":   "orders-1",
		"b/meta.properties":                                                     "",
		"b/orders-1" + log + " b/remote-log-index-cache/0_" + id[1:] + ".index": "orders-1",
		"b/notes.txt": "b: holds no Kafka files",
		"b/10000000/DEFAULT/1 b/20000000/DEFAULT/2":                           "b/10000000/DEFAULT/1: is AutoMQ's",
		"b/0a1b2c3d/kafka/t/0_1/0-9-99-1-v1.log.1 b/c/kafka/t/0_1/9-1-v1.log": "b/0a1b2c3d/kafka/t/0_1/0-9-99-1-v1.log.1: is Redpanda's",
	} {
		m := newMemoryStore()
		for name := range strings.FieldsSeq(files) {
			m.put(name, nil)
		}
		found := m.resolve(input.Options{}, "b").Load()
		got, _, _ := strings.Cut(filepath.ToSlash(namesOf(found)), ", whose")
		if got != want || len(found.Failures) > 1 || slices.ContainsFunc(found.Partitions, func(p *logdir.Partition) bool { return p.Remote != nil }) {
			t.Errorf("%s: got %s", files, namesOf(found))
		}
	}
}

func TestANamedFileBringsItsContext(t *testing.T) {
	t.Parallel()
	m, h := newMemoryStore(), buckettest.History{{0, 0}}
	putDisk(m, h, buckettest.ID(0), 9, 18, 27)
	bucket := buckettest.Orders(buckettest.AivenCompressed, m.put)
	key := bucket.Upload(h, 9, 18)
	bucket.Upload(h, 15, 27)
	for _, path := range []string{"data/orders-0/00000000000000000009.index", key + ".log", key + ".rsm-manifest"} {
		p := onlyPartition(t, m.resolve(input.Options{}, path))
		if !slices.Equal(valuesIn(t, p), valuesOf(h, 9, 18)) || !slices.Equal(valuesIn(t, p.Whole()), valuesOf(h, 9, 27)) || p.Topic != "orders" {
			t.Errorf("%s gives %v of %v", path, valuesIn(t, p), valuesIn(t, p.Whole()))
		}
	}
}

func TestALoopOfLinksIsFollowedOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	buckettest.Into(dir)("disk/orders-0/00000000000000000000.log", nil)
	if err := os.Symlink(dir, filepath.Join(dir, "disk", "again")); err != nil {
		t.Skip(err)
	}
	if got := namesOf(input.Resolve(logdir.LocalFiles(t.Context()), dir)); got != "orders-0" {
		t.Errorf("got %s", got)
	}
}
