//go:build unix

package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

func init() { sections["repair"] = (*bench).repair }

// repair plans for one zeroed page in a middle segment of the 10 GiB.
func (b *bench) repair() error {
	sound, err := b.workload("10-gib")
	if err != nil {
		return err
	}
	scratch := b.path("repair.partial")
	defer os.RemoveAll(scratch)
	damaged := filepath.Join(scratch, "data")
	if err := cmp.Or(os.RemoveAll(scratch), damagedCopy(firstPartition(sound), firstPartition(damaged))); err != nil {
		return err
	}
	// Both find the damage, which is exit code 1. Each plan gets a directory of its own.
	finding := func(line string) []string {
		return []string{"sh", "-c", `"$0" ` + line + `; [ $? -eq 1 ]`, b.path("kseg"), damaged, scratch}
	}
	results, err := measure(b.runs, finding(`verify "$1"`), finding(`repair "$1" --to "$2/plan-$$"`), finding(`repair "$1" --dry-run`))
	if err != nil {
		return err
	}
	fmt.Print("| job | s | × `verify` | peak MiB |\n| --- | --: | --: | --: |\n")
	for i, job := range []string{"verify", "repair --to", "repair --dry-run"} {
		fmt.Printf("| `%s` | %.2f | %.2f | %.0f |\n", job, results[i].time.Seconds(), results[i].over(results[0]), results[i].peakMiB)
	}
	plans, _ := filepath.Glob(filepath.Join(scratch, "plan-*"))
	applied, err := runOnce([]string{b.path("kseg"), "apply", plans[0]}, nil)
	fmt.Printf("\n`apply`, timed once, takes %.1f s.\n", applied.time.Seconds())
	return err
}

// damagedCopy links a partition's files, but copies its middle log, and zeroes a page of that.
func damagedCopy(from, to string) error {
	logs, _ := filepath.Glob(filepath.Join(from, "*.log"))
	entries, err := os.ReadDir(from)
	if err = cmp.Or(err, os.MkdirAll(to, 0o755)); err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		if source != logs[len(logs)/2] {
			err = cmp.Or(err, os.Link(source, target))
		} else {
			err = cmp.Or(err, copyWithZeroedPage(source, target))
		}
	}
	return err
}

func copyWithZeroedPage(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	size, err := io.Copy(target, source)
	_, zeroErr := target.WriteAt(make([]byte, 4096), size/2&^4095)
	return cmp.Or(err, zeroErr, target.Sync(), target.Close())
}
