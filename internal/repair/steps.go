package repair

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kseg/internal/logdir"
	"kseg/internal/rebuild"
	"kseg/internal/repair/script"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/store/overlay"
)

// The scripts read a small file only to see that it is unchanged, and larger ones until
// these add up to maxSummed. The rest go by their size, unless an index is made from them.
const smallFile, maxSummed = 1 << 20, 256 << 20

// draft is the difference between the overlay and the disk, before any file is read for its checksum.
type draft struct {
	*planner
	script script.Plan
	// olds are the files on the disk whose contents the scripts must know, and news the files of the plan.
	olds []oldFile
	news []newFile
	// summed counts the bytes towards maxSummed.
	summed int64
}

type oldFile struct {
	path    string
	info    fs.FileInfo
	content *script.Content
}

type newFile struct {
	// name is in the plan's directory, and model the file whose mode and owner it takes.
	name, model string
	data        *overlay.Content
	step        *script.Step
}

// listing is a folder on the disk, by name.
type listing map[string]store.Entry

func (p *planner) draft() (*draft, error) {
	d := &draft{planner: p}
	for i, dir := range p.dirs {
		logDir := script.LogDir{Shown: dir}
		if _, err := (store.Local{}).Stat(p.ctx, dir); err == nil && p.options.Dir != "" {
			logDir.Absolute = store.RealPath(dir)
			if logDir.Relative, err = filepath.Rel(p.options.Location(), logDir.Absolute); err != nil {
				logDir.Absolute = ""
			}
		}
		var err error
		if logDir.Folders, err = d.folders(i, dir); err != nil {
			return nil, err
		}
		d.script.LogDirs = append(d.script.LogDirs, logDir)
	}
	return d, nil
}

func (d *draft) list(dir string) (listing, error) {
	entries, err := d.disk.List(d.ctx, dir)
	if err != nil {
		return nil, logdir.InputError(dir, err)
	}
	names := listing{}
	for _, entry := range entries {
		names[entry.Name] = entry
	}
	return names, nil
}

func (d *draft) folders(number int, dir string) ([]script.Folder, error) {
	before, err := d.list(dir)
	if err != nil {
		return nil, err
	}
	changes := d.overlay.Changes(dir)
	all := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(changes)))
	slices.Sort(all)
	folders := []script.Folder{{Name: "."}}
	for _, name := range slices.Compact(all) {
		path := store.Join(dir, name)
		inside, change := d.overlay.Changes(path), changes[name]
		if len(inside) == 0 {
			continue
		}
		_, existed := before[name]
		folder, old := script.Folder{Name: name, Made: change.Made && !existed}, listing{}
		if change.Origin != "" {
			folder.Name, folder.NewName = filepath.Base(change.Origin), name
		}
		if !folder.Made {
			if old, err = d.list(store.Join(dir, folder.Name)); err != nil {
				return nil, err
			}
		}
		if change.Made {
			// To empty a folder and fill it again is the same as to replace it, and can be resumed.
			delete(changes, name)
			for child := range old {
				if _, changed := inside[child]; !changed {
					inside[child], d.reasons[key(store.Join(path, child))] = overlay.Change{}, d.reasons[key(path)]
				}
			}
		}
		if err := d.fill(&folder, number, dir, old, inside); err != nil {
			return nil, err
		}
		folders = append(folders, folder)
	}
	return folders, d.fill(&folders[0], number, dir, before, changes)
}

// fill gives a folder its steps, and the files that must stay as they are.
func (d *draft) fill(folder *script.Folder, number int, logDir string, old listing, changes map[string]overlay.Change) error {
	from, to := logDir, logDir
	if folder.Name != "." {
		from = store.Join(logDir, folder.Name)
		if to = from; folder.NewName != "" {
			to = store.Join(logDir, folder.NewName)
		}
	}
	renamed := map[string]bool{}
	for _, change := range changes {
		renamed[filepath.Base(change.Origin)] = change.Origin != ""
	}
	// The olds and news point into these, so they must not move.
	folder.Steps, folder.Unchanged = make([]script.Step, 0, len(changes)), make([]script.File, 0, len(old))
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		change := changes[name]
		_, existed := old[name]
		if change == (overlay.Change{}) && (renamed[name] || !existed) {
			continue
		}
		path := store.Join(to, name)
		if renamed[name] || change.Origin != "" && !samePath(store.Parent(change.Origin), from) {
			return fmt.Errorf("%s: there is no safe plan, and nothing was written: %w", path, errTangled)
		}
		folder.Steps = append(folder.Steps, script.Step{Name: name, Old: script.None, New: script.None, Reason: d.reasons[key(path)]})
		step := &folder.Steps[len(folder.Steps)-1]
		if existed {
			if err := d.recognise(store.Join(from, name), old[name], true, &step.Old); err != nil {
				return err
			}
		}
		if err := d.addNew(step, change, old, script.FilePath(number, *folder, *step), from); err != nil {
			return err
		}
		d.Steps = append(d.Steps, describe(*step, to))
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if _, changed := changes[name]; changed || folder.Name == "." && !restsOn(name) {
			continue
		}
		folder.Unchanged = append(folder.Unchanged, script.File{Name: name})
		content := &folder.Unchanged[len(folder.Unchanged)-1].Content
		if old[name].Dir {
			*content = script.AnyFolder
		} else if err := d.recognise(store.Join(from, name), old[name], d.sources[key(store.Join(to, name))], content); err != nil {
			return err
		}
	}
	return nil
}

var errTangled = errors.New("its name is wanted for another file, or is on another disk; put the names right by hand, as kseg verify advises")

// restsOn reports whether a file of a log directory tells whose it is, or that a broker has run on it.
func restsOn(name string) bool {
	return name == sidefile.MetaName || name == sidefile.CleanShutdownName || strings.HasSuffix(name, "-offset-checkpoint")
}

func (d *draft) addNew(step *script.Step, change overlay.Change, old listing, name, dir string) error {
	switch {
	case change.Content != nil:
		if strings.HasPrefix(string(step.Old), string(script.AnyFolder)) {
			return fmt.Errorf("%s: is a folder, where a broker needs a file; move it out of the log directory, and run again", store.Join(dir, step.Name))
		}
		step.New = script.Sized(change.Content.Size())
		d.news, d.Needs = append(d.news, newFile{name, store.Join(dir, step.Name), change.Content, step}), d.Needs+change.Content.Size()
	case change.Origin != "":
		// A folder's files may change in later steps.
		if step.From, step.New = filepath.Base(change.Origin), script.AnyFolder; !old[step.From].Dir {
			return d.recognise(change.Origin, old[step.From], true, &step.New)
		}
	}
	return nil
}

// recognise sets what the scripts know a file by. That is its size until it has been summed.
func (d *draft) recognise(path string, entry store.Entry, summed bool, content *script.Content) error {
	if entry.Link {
		*content = script.Link
		return nil
	}
	if entry.Dir {
		return d.measure(path, content)
	}
	info, err := d.disk.Stat(d.ctx, path)
	if err != nil {
		return logdir.InputError(path, err)
	}
	if modified := info.ModTime(); modified.After(d.started) && modified.Before(time.Now()) {
		return logdir.InputError(path, rebuild.ErrChanged)
	}
	if !summed && info.Size() > smallFile && d.summed+info.Size() <= maxSummed {
		summed, d.summed = true, d.summed+info.Size()
	}
	if *content = script.Sized(info.Size()); info.Mode().IsRegular() && (summed || info.Size() <= smallFile) {
		d.olds = append(d.olds, oldFile{path, info, content})
	}
	return nil
}

func (d *draft) measure(dir string, content *script.Content) error {
	// Only root may look into lost+found.
	if *content = script.AnyFolder; filepath.Base(dir) == "lost+found" {
		return nil
	}
	entries, err := d.disk.List(d.ctx, dir)
	if err != nil {
		return logdir.InputError(dir, err)
	}
	total := int64(0)
	for _, entry := range entries {
		if info, err := d.disk.Stat(d.ctx, store.Join(dir, entry.Name)); err == nil && info.Mode().IsRegular() && entry.Name[0] != '.' {
			total += info.Size()
		}
	}
	*content = script.FolderOf(total)
	return nil
}

func describe(step script.Step, dir string) Step {
	described := Step{Action: strings.ReplaceAll(step.Action(), "_", "-"), Path: store.Join(dir, step.Name), Reason: step.Reason}
	if step.From != "" {
		if described.Path, described.To = store.Join(dir, step.From), described.Path; step.Old != script.None {
			described.Reason += " What has that name now is set aside."
		}
	}
	return described
}
