package repair

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/starts"
	"kseg/internal/logdir"
)

// batches cuts a sound v2 log by its length fields, up to any padding.
func batches(log []byte) (all [][]byte) {
	for len(log) >= format.HeaderSize && log[16] != 0 {
		size := format.ParseFrame(log).Size
		all, log = append(all, log[:size]), log[size:]
	}
	return all
}

// outcomes gives each transactional batch's offset the type of the marker that follows it, and each other batch's -1.
func outcomes(all [][]byte) map[int64]int {
	const typeAt = format.HeaderSize + 8
	ends, next := map[int64]int{}, map[int64]int{}
	for _, batch := range slices.Backward(all) {
		var h format.Header
		switch h.Parse(batch); {
		case h.Count == 0:
		case h.Control():
			next[h.ProducerID] = int(batch[typeAt]) + 1
		case h.Transactional():
			ends[h.BaseOffset] = next[h.ProducerID] - 1
		default:
			ends[h.BaseOffset] = -1
		}
	}
	return ends
}

// checkRecords holds a planned partition against the original: each spared batch is there, with
// its transaction's outcome, and no other data is. It reports whether any batch was not spared.
func checkRecords(t *testing.T, p *planner, original string, partition *logdir.Partition) (hit bool) {
	t.Helper()
	var before, after [][]byte
	for _, segment := range partition.Segments {
		after = append(after, batches(p.read(t, filepath.Join(filepath.Base(partition.Dir), filepath.Base(segment.Path))))...)
	}
	logs, _ := filepath.Glob(filepath.Join(original, "*.log"))
	for _, log := range logs {
		whole, err := os.ReadFile(log)
		check(t, err)
		damaged, _ := os.ReadFile(filepath.Join(partition.Dir, filepath.Base(log)))
		position := 0
		for _, batch := range batches(whole) {
			kept := slices.ContainsFunc(after, func(b []byte) bool { return bytes.Equal(b, batch) })
			if spared := bytes.HasPrefix(damaged[min(position, len(damaged)):], batch); spared && !kept {
				t.Errorf("%s: the batch at byte %d is gone", log, position)
			}
			var h format.Header
			h.Parse(batch)
			before, position, hit = append(before, batch), position+len(batch), hit || !kept && h.LastOffset >= partition.LogStart()
		}
	}
	want := outcomes(before)
	for offset, outcome := range outcomes(after) {
		if was, there := want[offset]; !there || was != outcome {
			t.Errorf("%s: offset %d has the outcome %d, and had %d (%v)", partition.Dir, offset, outcome, was, there)
		}
	}
	return hit
}

// hitsMetadata reports whether an edit changes the records of the metadata log, or whose they are.
func hitsMetadata(e starts.Edit) bool {
	name, inside := strings.CutPrefix(e.Path, "__cluster_metadata-0")
	return inside && (name == "" || strings.HasSuffix(name, ".log") || strings.HasSuffix(name, ".checkpoint"))
}

func TestEachStartsCaseIsPlannedWithEverySparedRecord(t *testing.T) {
	t.Parallel()
	cases, err := starts.Load(testdata)
	check(t, err)
	for i, c := range cases {
		touches := func(part string) bool {
			return slices.ContainsFunc(c.Edits, func(e starts.Edit) bool { return strings.Contains(e.Path, part) })
		}
		named := !strings.ContainsAny(c.Name, "0123456789")
		if !*everyCase && !named && i%20 != 0 && !touches(file("payments-0", 124, ".log")) {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			options := dryRun()
			options.Identity.ClusterID = clusterID
			p, err := planned(t, options, node(t, "corpus/"+c.From, c.Edits...))
			if _, refused := errors.AsType[*NoSafePlan](err); refused && slices.ContainsFunc(c.Edits, hitsMetadata) {
				return
			}
			check(t, err)
			if !p.Starts || !c.Starts && len(p.Steps) == 0 || len(c.Edits) == 0 && len(p.Steps) > 0 {
				t.Errorf("the broker starts: %v; the steps: %q", p.Starts, p.stepNames())
			}
			hit := false
			for _, partition := range p.found.Partitions {
				if name := filepath.Base(partition.Dir); touches(name) {
					hit = checkRecords(t, p, filepath.Join(testdata, "corpus", c.From, name), partition) || hit
				}
			}
			if p.Lost && !hit && !touches(".log") {
				t.Errorf("a loss is reported, and every batch is there: %+v", p.Findings)
			}
			if hit && !p.Lost && len(p.Steps) > 0 && !touches("__cluster_metadata-0") {
				t.Errorf("batches are gone, and no loss is reported")
			}
		})
	}
}
