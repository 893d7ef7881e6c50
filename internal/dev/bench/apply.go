//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func init() { sections["apply"] = (*bench).apply }

// apply plans, applies and undoes the repair of a power cut, in which every partition's last write is torn.
func (b *bench) apply() error {
	fmt.Print("| workload | `repair --dry-run`, s | `repair --to`, s | `apply`, s | × `repair --to` | `undo`, s |\n| --- | --: | --: | --: | --: | --: |\n")
	for _, name := range []string{"400-partitions", "4000-partitions", "500-segments", "5000-segments"} {
		valid, err := b.workload(name)
		if err != nil {
			return err
		}
		scratch := b.path("apply.partial")
		if err := os.RemoveAll(scratch); err != nil {
			return err
		}
		if err := tornCopy(valid, filepath.Join(scratch, "data")); err != nil {
			return err
		}
		run := func(line string) []string { return []string{"sh", "-c", `cd "$1" && ` + line, b.path("kseg"), scratch} }
		// repair finds a loss, which is exit code 1. Each round's plan is moved away, since removing it takes time.
		results, err := measure(b.runs, run(`"$0" repair data --dry-run; [ $? -eq 1 ]`), run(`"$0" repair data --to plan; [ $? -eq 1 ]`),
			run(`"$0" apply plan`), run(`"$0" undo plan && mv plan "used-$$"`))
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.2f | %.2f | %.2f | %.2f | %.2f |\n", name, results[0].time.Seconds(), results[1].time.Seconds(),
			results[2].time.Seconds(), results[2].over(results[1]), results[3].time.Seconds())
		if err := os.RemoveAll(scratch); err != nil {
			return err
		}
	}
	return nil
}

// tornCopy copies a log directory, cuts each last log, and pads its indexes as a running broker does.
func tornCopy(from, to string) error {
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	partitions, _ := filepath.Glob(filepath.Join(to, "*-[0-9]*"))
	for _, partition := range partitions {
		logs, _ := filepath.Glob(filepath.Join(partition, "*.log"))
		last := strings.TrimSuffix(logs[len(logs)-1], ".log")
		info, err := os.Stat(last + ".log")
		if err != nil {
			return err
		}
		for extension, size := range map[string]int64{".log": info.Size() - 100, ".index": 10 * mib, ".timeindex": 10*mib - 4} {
			if err := os.Truncate(last+extension, size); err != nil {
				return err
			}
		}
	}
	return exec.Command("sync").Run()
}
