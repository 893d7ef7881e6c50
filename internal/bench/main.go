//go:build unix

// Bench makes the workloads, times the floor and kseg in turn as whole
// processes, and prints the tables of docs/performance.md. Run it from the
// repository's root:
//
//	go run ./internal/bench [-scale] [-kafka PATH] [-dir DIR] [-runs N]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// bench is one run of the benchmark.
type bench struct {
	dir, kafka string
	runs       int
}

func main() {
	var b bench
	flag.StringVar(&b.dir, "dir", filepath.Join(os.TempDir(), "kseg-bench"), "where the workloads are made, and kept for the next run")
	flag.StringVar(&b.kafka, "kafka", "", "the path of a real kafka-dump-log, to time it too")
	flag.IntVar(&b.runs, "runs", 5, "runs of each job; the median counts")
	scale := flag.Bool("scale", false, "measure scale too, which takes 13 GiB more of disk")
	only := flag.String("make", "", "only make this workload")
	flag.Parse()
	log.SetFlags(0)

	var err error
	if *only != "" {
		err = makeWorkload(b.dir, *only)
	} else {
		err = b.run(*scale)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(scale bool) error {
	for name, source := range map[string]string{"kseg": ".", "floor": "./internal/bench/floor"} {
		build := exec.Command("go", "build", "-o", b.path(name), source)
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return fmt.Errorf("building %s: %w", name, err)
		}
	}
	fmt.Printf("%d cores, %s, %s; median of %d runs\n\n", runtime.NumCPU(), processor(), runtime.Version(), b.runs)
	if err := b.throughput(); err != nil || !scale {
		return err
	}
	return b.scale()
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if _, rest, found := strings.Cut(string(info), "model name\t: "); found {
		name, _, _ := strings.Cut(rest, "\n")
		return name
	}
	return runtime.GOOS + "/" + runtime.GOARCH
}
