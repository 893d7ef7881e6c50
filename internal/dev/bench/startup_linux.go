package main

import "fmt"

func init() {
	sections["startup"] = (*bench).startup
	makers["10-gib-node"] = workload{partitions: 10, segments: 4, segmentSize: 256 * mib}.writeNode
	makers["1000-partition-node"] = workloads["1000-partitions"].writeNode
}

// startup times verify on cleanly stopped nodes that are not in the page cache.
func (b *bench) startup() error {
	fmt.Print("| node, cold | `verify`, s | `--startup-only`, s | MiB read from the disk | % of `verify`'s |\n| --- | --: | --: | --: | --: |\n")
	for _, name := range []string{"10-gib-node", "1000-partition-node", "10000-partition-node"} {
		dir, err := b.storedWorkload(name)
		if err != nil {
			return err
		}
		results, err := measureCold(b.runs, dir, b.kseg("verify --strict LOG", dir), b.kseg("verify --strict --startup-only LOG", dir))
		if err != nil {
			return err
		}
		whole, part := results[0], results[1]
		fmt.Printf("| %s | %.2f | %.2f | %.1f | %.2f |\n", name, whole.time.Seconds(), part.time.Seconds(), part.readMiB, 100*part.readMiB/whole.readMiB)
	}
	return nil
}
