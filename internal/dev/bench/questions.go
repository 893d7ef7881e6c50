//go:build unix

package main

import (
	"fmt"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

// distinctKeys is the number of records in the smaller workload whose keys all differ.
const distinctKeys = 600_000

func init() {
	sections["questions"] = (*bench).questions
	makers["orders-small"] = workload{format.None, 70, 4, 1, 25 * mib}.write
	makers["orders-large"] = workload{format.None, 70, 4, 1, 250 * mib}.write
	makers["keys-small"] = func(dir string) error { return writeDistinctKeys(dir, distinctKeys) }
	makers["keys-large"] = func(dir string) error { return writeDistinctKeys(dir, 10*distinctKeys) }
}

func writeDistinctKeys(dir string, count int64) error {
	const perBatch, perSegment = 100, 100_000
	for base := int64(0); base < count; base += perSegment {
		batches := make([]logtest.Batch, perSegment/perBatch)
		for offset := base; offset < base+perSegment; offset++ {
			b := &batches[(offset-base)/perBatch]
			b.Magic, b.Records = 2, append(b.Records, logtest.Record{
				Offset: offset, Timestamp: logtest.Epoch + offset, Key: fmt.Appendf(nil, "customer-%015d", offset), Value: fmt.Appendf(nil, "%032d", offset),
			})
		}
		if err := logtest.WriteBatches(firstPartition(dir), base, batches...); err != nil {
			return err
		}
	}
	return nil
}

// questions goes by processor time, in the user's code and in the kernel.
func (b *bench) questions() error {
	fmt.Print("| job | workload | CPU s | × `verify` | × a tenth of it | peak MiB | bytes a key |\n| --- | --- | --: | --: | --: | --: | --: |\n")
	for _, j := range [][2]string{
		{"stats --by key", "orders"}, {"stats --by key", "keys"}, {"stats --compression", "orders"},
		{"dump --latest", "orders"}, {"dump --latest", "keys"}, {"dump --duplicates", "orders"}, {"dump --duplicates", "keys"}, {"dump --sort time", "orders"},
	} {
		small, err := b.workload(j[1] + "-small")
		if err != nil {
			return err
		}
		large, err := b.workload(j[1] + "-large")
		if err != nil {
			return err
		}
		commands := [][]string{b.kseg(j[0]+" LOG", large), b.kseg("verify LOG", large), b.kseg(j[0]+" LOG", small)}
		results, err := measureCPU(b.runs, commands)
		if err != nil {
			return err
		}
		peak, err := runOnce(commands[0], nil)
		if err != nil {
			return err
		}
		perKey := "-"
		if j[1] == "keys" && j[0] != "stats --by key" {
			perKey = fmt.Sprintf("%.0f", peak.peakMiB*mib/(10*distinctKeys))
		}
		fmt.Printf("| `%s` | %s | %.2f | %.1f | %.1f | %.0f | %s |\n",
			j[0], j[1], results[0].time.Seconds(), results[0].over(results[1]), results[0].over(results[2]), peak.peakMiB, perKey)
	}
	return nil
}

func measureCPU(runs int, commands [][]string) ([]result, error) {
	results := make([]result, len(commands))
	for range runs {
		for i, args := range commands {
			once, err := runWarm(args)
			if err != nil {
				return nil, err
			}
			results[i].rounds = append(results[i].rounds, once.cpu)
		}
	}
	for i := range results {
		results[i].time = median(results[i].rounds)
	}
	return results, nil
}
