// Release builds an archive for each platform, with completions and man pages,
// and a file of their checksums. Run it from the repository's root:
//
//	go run ./internal/dev/release [-version 1.2.3] [-out dist] [-platforms linux/amd64,...]
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"kseg/cmd"
)

type release struct {
	version, commit, out, platforms string
	// date is the commit's, so that the same source gives the same archives.
	date time.Time
	// stage holds what every archive has.
	stage string
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", cmd.Version, "the version to build in")
	flag.StringVar(&r.out, "out", "dist", "where to put the archives")
	flag.StringVar(&r.platforms, "platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64", "the systems and processors to build for")
	flag.Parse()
	log.SetFlags(0)
	if err := r.run(); err != nil {
		log.Fatal(err)
	}
}

// git gives nothing outside a clone, and the release then does without.
func git(args ...string) string {
	out, _ := exec.Command("git", args...).Output()
	return strings.TrimSpace(string(out))
}

func (r *release) run() (err error) {
	if r.commit = git("rev-parse", "--short=12", "HEAD"); git("status", "--porcelain") != "" {
		r.commit += "-modified"
	}
	r.date = time.Now()
	if seconds, err := strconv.ParseInt(git("log", "-1", "--format=%ct"), 10, 64); err == nil {
		r.date = time.Unix(seconds, 0).UTC()
	}
	if r.stage, err = os.MkdirTemp("", "kseg-release-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.stage)
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	if err := r.stageManual(); err != nil {
		return err
	}
	var checksums []byte
	for platform := range strings.SplitSeq(r.platforms, ",") {
		system, arch, _ := strings.Cut(platform, "/")
		name, archive, err := r.build(system, arch)
		if err == nil {
			err = os.WriteFile(filepath.Join(r.out, name), archive, 0o644)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
		log.Print(filepath.Join(r.out, name))
	}
	return os.WriteFile(filepath.Join(r.out, "checksums.txt"), checksums, 0o644)
}

func (r *release) stageManual() error {
	at := func(parts ...string) string { return filepath.Join(append([]string{r.stage}, parts...)...) }
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return err
	}
	root := cmd.Root()
	for _, step := range []func() error{
		func() error { return os.WriteFile(at("README.md"), readme, 0o644) },
		func() error { return os.CopyFS(at("docs"), os.DirFS("docs")) },
		func() error { return writeManPages(at("man"), r.version, r.date) },
		func() error { return os.Mkdir(at("completions"), 0o755) },
		func() error { return root.GenBashCompletionFileV2(at("completions", "kseg.bash"), true) },
		func() error { return root.GenZshCompletionFile(at("completions", "_kseg")) },
		func() error { return root.GenFishCompletionFile(at("completions", "kseg.fish"), true) },
		func() error { return root.GenPowerShellCompletionFileWithDesc(at("completions", "kseg.ps1")) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *release) build(system, arch string) (name string, archive []byte, err error) {
	binary, pack, extension := filepath.Join(r.stage, "kseg"), packTar, ".tar.gz"
	if system == "windows" {
		binary, pack, extension = binary+".exe", packZip, ".zip"
	}
	defer os.Remove(binary)
	flags := fmt.Sprintf("-s -w -X kseg/cmd.Version=%s -X kseg/cmd.commit=%s", r.version, r.commit)
	build := exec.Command("go", "build", "-trimpath", "-ldflags", flags, "-o", binary, ".")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := build.Run(); err != nil {
		return "", nil, err
	}
	folder := fmt.Sprintf("kseg_%s_%s_%s", r.version, system, arch)
	files, err := readTree(r.stage, folder)
	if err == nil {
		archive, err = pack(files, r.date)
	}
	return folder + extension, archive, err
}
