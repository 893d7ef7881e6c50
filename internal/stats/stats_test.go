package stats

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kseg/format"
	"kseg/internal/dev/logtest"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

const (
	dayMs = 86_400_000
	today = logtest.Epoch
)

// scene is a partition in a log directory that was shut down cleanly.
type scene struct {
	*testing.T
	dir    string
	remote []string
	codes  []string
}

// newScene writes a segment of one record for each age, in days.
func newScene(t *testing.T, ages ...int64) *scene {
	t.Helper()
	t.Parallel()
	s := &scene{T: t, dir: filepath.Join(t.TempDir(), "t-0")}
	for i, age := range ages {
		b := logtest.Simple(2, int64(i), "v")
		b.Records[0].Timestamp = today - age*dayMs
		s.check(logtest.WriteBatches(s.dir, int64(i), b))
	}
	s.write("../.kafka_cleanshutdown", "")
	return s
}

func (s *scene) check(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *scene) write(name, text string) {
	s.check(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644))
}

func (s *scene) edit(base int64, extension string, change func([]byte) []byte) {
	path := logtest.Path(s.dir, base, extension)
	data, err := os.ReadFile(path)
	s.check(err)
	s.check(os.WriteFile(path, change(data), 0o644))
}

func (s *scene) Finding(f finding.Finding) error {
	s.codes = append(s.codes, string(f.Code))
	return nil
}

func (s *scene) Failure(err error) { s.Error(err) }

func (s *scene) predict(request Request) (result *Partition) {
	found := input.Find(logdir.LocalFiles(s.Context()), []string{s.dir}, input.Options{Remote: s.remote}).Load()
	predictor, err := NewPredictor(walk.Options{}, found, request, s)
	s.check(err)
	s.codes = nil
	s.check(Collect(s.Context(), walk.Options{}, found.Partitions, s, func(p *Partition) error {
		result = p
		return predictor.Apply(s.Context(), p)
	}))
	return result
}

// expect compares each segment's verdict and dating, and the findings.
func (s *scene) expect(file map[string]string, want string) {
	s.Helper()
	var words []string
	for _, segment := range s.predict(Request{Now: today, PredictRetention: true, UseTopicLimits: true, ServerProperties: file}).Segments {
		words = append(words, strings.TrimSuffix(string(segment.RetentionDecision)+"/"+string(segment.TimeSource), "/records"))
	}
	if got := strings.Join(append(words, s.codes...), " "); got != want {
		s.Errorf("got %q, want %q", got, want)
	}
}

func TestCountsAreThoseOfTheInput(t *testing.T) {
	p := newScene(t, 40, 20, 20, -1).predict(Request{})
	if p.Records != 4 || p.BatchesByMagic[2] != 4 || p.MinTimestamp != today-40*dayMs || p.MaxTimestamp != today+dayMs || p.LogEndOffset != 4 {
		t.Errorf("got %+v", p)
	}
	if periods := p.WriteTimeline.Periods; len(periods) != 3 || periods[1].Bytes != p.Bytes/2 {
		t.Errorf("written in %v", periods)
	}
}

func TestTheBrokersClockDecides(t *testing.T) {
	s := newScene(t, 9, 1, 1)
	s.expect(nil, "time within-retention within-retention")
	s.check(os.Remove(logtest.Path(s.dir, 0, ".timeindex")))
	s.check(os.Chtimes(logtest.Path(s.dir, 0, ".log"), time.Time{}, time.UnixMilli(today)))
	s.edit(1, ".timeindex", func(data []byte) []byte { return append(data, make([]byte, 12)...) })
	s.expect(nil, "within-retention/file behind-kept-segment/timeindex within-retention timeindex-mismatch")

	// Without its .index a segment is recovered, and so is one past the recovery point after a crash.
	s.check(os.Remove(logtest.Path(s.dir, 0, ".index")))
	s.expect(nil, "time time/timeindex within-retention timeindex-mismatch")
	s.check(os.Remove(filepath.Join(s.dir, "../.kafka_cleanshutdown")))
	s.write("../recovery-point-offset-checkpoint", "0\n1\nt 0 1\n")
	s.expect(nil, "time within-retention within-retention timeindex-mismatch")
}

func TestPreallocatedZerosDoNotCount(t *testing.T) {
	s := newScene(t, 1, 1, 1)
	size := s.predict(Request{}).Segments[0].Bytes
	s.check(os.Remove(filepath.Join(s.dir, "../.kafka_cleanshutdown")))
	s.edit(2, ".log", func(data []byte) []byte { return append(data, make([]byte, 1<<16)...) })
	s.expect(map[string]string{"log.retention.bytes": fmt.Sprint(2 * size)}, "size within-retention within-retention")
}

func TestAPartitionThatWasCleanedIsTakenForCompacted(t *testing.T) {
	s := newScene(t, 9, 9)
	s.write("../cleaner-offset-checkpoint", "0\n1\nt 0 1\n")
	s.expect(nil, "cleanup-policy cleanup-policy")
	s.expect(map[string]string{"log.cleanup.policy": "compact,delete"}, "time time")
}

func TestWhatHoldsTheCleanerBack(t *testing.T) {
	s := newScene(t, 3, 2, 1)
	expect := func(want string) {
		t.Helper()
		c := s.predict(Request{Now: today, PredictCleaner: true, ServerProperties: map[string]string{"log.cleanup.policy": "compact"}}).Cleaner
		if got := fmt.Sprint(c.Due, c.MayFail, c.From, c.To, " ", c.Reason, " ", c.Limit); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("true false 0 2 dirty-ratio active-segment")
	open := logtest.Simple(2, 1, "v")
	open.Producer, open.Transactional = &logtest.Producer{ID: 7}, true
	s.check(logtest.WriteBatches(s.dir, 1, open))
	expect("true false 0 1 dirty-ratio open-transaction")
	s.check(logtest.WriteBatches(s.dir, 2, logtest.Marker(2, today, *open.Producer, format.Commit)))
	expect("true false 0 2 dirty-ratio active-segment")

	s.edit(0, ".log", func(data []byte) []byte {
		data[len(data)-2] ^= 1
		return data
	})
	expect("false true 0 2 damaged-batch active-segment")
	s.edit(0, ".log", func(data []byte) []byte { return data[:len(data)-2] })
	expect("false false 0 2 damaged-batch active-segment")
}

// That broker deleted the local copy of each segment once it was uploaded and local.retention.* allowed.
func TestATieredPartitionGoesByItsLocalLimits(t *testing.T) {
	t.Parallel()
	s := &scene{T: t, dir: "../../testdata/tiered/data/expiring-0"}
	if p := s.predict(Request{}); p.LogStartOffset != 84 || p.Segments[0].BaseOffset <= 84 {
		t.Errorf("the log starts at %d, and its files at %d", p.LogStartOffset, p.Segments[0].BaseOffset)
	}
	p := s.predict(Request{Now: today, PredictRetention: true, UseTopicLimits: true, RetentionBytes: new(int64(0))})
	last := p.Segments[len(p.Segments)-1]
	if r := p.Retention; !r.RemoteEndKnown || r.RemoteEnd != last.BaseOffset || last.RetentionDecision != "not-uploaded" || p.Segments[0].RetentionDecision != "size" {
		t.Errorf("got %+v, and the verdict %s", r, last.RetentionDecision)
	}
	if own := p.Retention.Overridden; len(own) != 1 || own[0].Name != "local.retention.bytes" {
		t.Errorf("the topic's own limits are %+v", own)
	}
}

// segments.jsonl has the sizes: without its first segment the log is smaller than its retention.bytes.
func TestSegmentsOnlyInTheBucketGoByTheLimitsOnTheWholeLog(t *testing.T) {
	t.Parallel()
	s := &scene{T: t, dir: "../../testdata/tiered/data/expiring-0", remote: []string{"../../testdata/tiered/bucket"}}
	s.expect(map[string]string{"log.retention.ms": "-1"}, strings.Repeat("within-retention ", 5)+"within-retention")
	s.expect(map[string]string{"log.retention.ms": "-1", "log.local.retention.ms": "0"}, strings.Repeat("within-retention ", 4)+"time not-uploaded")
}
