//go:build unix

// Bench makes the workloads, times the floor and kseg in turn as whole
// processes, and prints the tables of docs/performance.md. Run it from the
// repository's root:
//
//	go run ./internal/dev/bench [-only SECTION,...] [-kafka PATH] [-before PATH] [-dir DIR] [-runs N]
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// bench is one run of the benchmark.
type bench struct {
	dir, kafka, before string
	runs               int
}

// sections are the benchmark's tables, and makers its workloads, by name. Each file adds its own.
var (
	sections = map[string]func(*bench) error{}
	makers   = map[string]func(dir string) error{}
)

func main() {
	var b bench
	flag.StringVar(&b.dir, "dir", filepath.Join(os.TempDir(), "kseg-bench"), "where the workloads are made, and kept for the next run")
	flag.StringVar(&b.kafka, "kafka", "", "the path of a real kafka-dump-log, to time it too")
	flag.StringVar(&b.before, "before", "", "the path of an earlier kseg, to time it too")
	flag.IntVar(&b.runs, "runs", 5, "runs of each job; the median counts")
	only := flag.String("only", strings.Join(slices.Sorted(maps.Keys(sections)), ","), "the sections to run")
	workload := flag.String("make", "", "only make this workload")
	flag.Parse()
	log.SetFlags(0)

	var err error
	if *workload != "" {
		err = makeWorkload(b.dir, *workload)
	} else {
		err = b.run(strings.Split(*only, ","))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(names []string) error {
	for name, source := range map[string]string{"kseg": ".", "floor": "./internal/dev/bench/floor"} {
		build := exec.Command("go", "build", "-o", b.path(name), source)
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return fmt.Errorf("building %s: %w", name, err)
		}
	}
	fmt.Printf("%d cores, %s, %s; median of %d runs\n", runtime.NumCPU(), processor(), runtime.Version(), b.runs)
	for _, name := range names {
		section, known := sections[name]
		if !known {
			return fmt.Errorf("there is no section %q", name)
		}
		fmt.Printf("\n## %s\n\n", name)
		if err := section(b); err != nil {
			return err
		}
	}
	return nil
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
