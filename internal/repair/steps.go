package repair

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kseg/internal/logdir"
	"kseg/internal/plan"
	"kseg/internal/rebuild"
	"kseg/internal/sidefile"
	"kseg/internal/store"
	"kseg/internal/store/overlay"
)

// The plan has a checksum of each file that a step touches or is made from, of each other file up to smallFileBytes,
// and of larger ones until they add up to maxChecksummedBytes. The rest are checked by their size.
const smallFileBytes, maxChecksummedBytes = 1 << 20, 256 << 20

// draft is the difference between the overlay and the disk, before any file is read for its checksum.
type draft struct {
	*planner
	// planFile is what goes into plan.json.
	planFile plan.Plan
	// oldFiles are the files on the disk that get a checksum, and newFiles the files of the plan.
	oldFiles []oldFile
	newFiles []newFile
	// checksummedBytes counts the bytes towards maxChecksummedBytes.
	checksummedBytes int64
}

// oldFile is a file on the disk. info is from when the plan was made, and content is its entry in plan.json.
type oldFile struct {
	path    string
	info    fs.FileInfo
	content *plan.Content
}

// newFile is a file that the plan adds. data is its bytes, and content is its entry in plan.json.
type newFile struct {
	// name is in the plan's directory, and path is where the file goes.
	name, path string
	data       *overlay.Content
	content    *plan.Content
}

// directory is a log directory or one of its partitions, with its changes.
type directory struct {
	logDir *plan.LogDir
	// logDirIndex is the log directory's position in the plan's LogDirs.
	logDirIndex int
	// name is its name in the log directory before the plan, or ".".
	name string
	// from and to are its paths before and after the plan.
	from, to string
	// entries are those on the disk, and changes those of the overlay, both by name.
	entries map[string]store.Entry
	changes map[string]overlay.Change
}

func (p *planner) newDraft() (*draft, error) {
	d := &draft{planner: p, planFile: plan.Plan{Version: plan.Version, LogDirs: make([]plan.LogDir, len(p.dirs))}}
	for i, dir := range p.dirs {
		logDir := &d.planFile.LogDirs[i]
		*logDir = plan.LogDir{Source: store.Redact(dir), NodeID: p.nodeID, Steps: []plan.Step{}, Unchanged: map[string]*plan.Content{}}
		if id, ofCluster := p.nodeIDByDir[pathKey(dir)]; ofCluster {
			logDir.NodeID = id
		}
		if info, err := (store.Local{}).Stat(p.ctx, dir); err == nil && info.IsDir() {
			logDir.Absolute = store.RealPath(dir)
			p.LocalDirs = append(p.LocalDirs, logDir.Absolute)
			if logDir.Relative, err = filepath.Rel(p.options.Location(), logDir.Absolute); err != nil {
				logDir.Relative = logDir.Absolute
			}
		}
		if err := d.addLogDir(directory{logDir: logDir, logDirIndex: i, name: ".", from: dir, to: dir, changes: d.overlay.Changes(dir)}); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *draft) listByName(dir string) (map[string]store.Entry, error) {
	entries, err := d.inputs.Tree.List(d.ctx, dir)
	if err != nil {
		return nil, logdir.InputError(dir, err)
	}
	byName := map[string]store.Entry{}
	for _, entry := range entries {
		byName[entry.Name] = entry
	}
	return byName, nil
}

func (d *draft) addLogDir(top directory) (err error) {
	if top.entries, err = d.listByName(top.from); err != nil {
		return err
	}
	// If the marker of a clean shutdown appears, a broker has run.
	top.logDir.Unchanged[sidefile.CleanShutdownName] = nil
	_, top.logDir.HadLock = top.entries[plan.LockName]
	names := slices.AppendSeq(slices.Collect(maps.Keys(top.entries)), maps.Keys(top.changes))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if err := d.addPartition(top, name); err != nil {
			return err
		}
	}
	return d.addSteps(top)
}

// addPartition adds the changes inside the directory that has this name after the plan.
func (d *draft) addPartition(top directory, name string) (err error) {
	dir, change := top, top.changes[name]
	dir.name, dir.to, dir.entries = name, store.Join(top.from, name), nil
	if dir.changes = d.overlay.Changes(dir.to); len(dir.changes) == 0 {
		return nil
	}
	if change.Origin != "" {
		dir.name = filepath.Base(change.Origin)
	}
	dir.from = store.Join(top.from, dir.name)
	if _, existed := top.entries[name]; change.NewDir && !existed {
		top.logDir.Steps = append(top.logDir.Steps, plan.Step{Action: plan.AddDirectory, Path: name})
	} else if dir.entries, err = d.listByName(dir.from); err != nil {
		return err
	}
	if change.NewDir {
		// A directory that is replaced is emptied and filled again, so that no two steps have one path.
		delete(top.changes, name)
		for child := range dir.entries {
			if _, changed := dir.changes[child]; !changed {
				dir.changes[child], d.changeReasons[pathKey(store.Join(dir.to, child))] = overlay.Change{}, d.changeReasons[pathKey(dir.to)]
			}
		}
	}
	return d.addSteps(dir)
}

// addSteps adds a directory's changes, and the files that must stay as they are.
func (d *draft) addSteps(dir directory) (err error) {
	renamed := map[string]bool{}
	for _, change := range dir.changes {
		renamed[filepath.Base(change.Origin)] = change.Origin != ""
	}
	for _, name := range slices.Sorted(maps.Keys(dir.changes)) {
		change := dir.changes[name]
		if _, existed := dir.entries[name]; change == (overlay.Change{}) && (renamed[name] || !existed) {
			continue
		}
		if renamed[name] || change.Origin != "" && !samePath(store.Parent(change.Origin), dir.from) {
			return fmt.Errorf("%s: there is no safe plan, and nothing was written: its name is wanted for another file, or is on "+
				"another disk; correct the names by hand, as kseg verify advises", store.Join(dir.to, name))
		}
		if err := d.addStep(dir, name, change); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dir.entries)) {
		// The other files of a log directory show which node it belongs to, and whether a broker has run on it.
		counts := name[0] != '.'
		if dir.name == "." {
			counts = name == sidefile.MetaName || name == sidefile.CleanShutdownName || strings.HasSuffix(name, "-offset-checkpoint")
		}
		if _, changed := dir.changes[name]; counts && !changed {
			content, err := d.describeEntry(dir, name, d.logsOfNewIndexes[pathKey(store.Join(dir.to, name))])
			if err != nil {
				return err
			}
			dir.logDir.Unchanged[path.Join(dir.name, name)] = content
		}
	}
	return nil
}

func (d *draft) addStep(dir directory, name string, change overlay.Change) (err error) {
	target := store.Join(dir.to, name)
	step := plan.Step{Action: plan.SetAside, Path: path.Join(dir.name, name), Reason: d.changeReasons[pathKey(target)]}
	if _, existed := dir.entries[name]; existed {
		if step.Old, err = d.describeEntry(dir, name, true); err != nil {
			return err
		}
	}
	shown := Step{Path: target, Reason: step.Reason}
	switch {
	case change.Content != nil:
		if step.Action = plan.Replace; step.Old == nil {
			step.Action = plan.Add
		} else if step.Old.Kind == plan.Directory {
			return fmt.Errorf("%s: is a directory, where a broker needs a file; move it out of the log directory, and run again", target)
		}
		step.New, step.Modified = &plan.Content{Kind: plan.File, Size: change.Content.Size()}, change.Content.Modified.UTC()
		d.newFiles, d.NewBytes = append(d.newFiles, newFile{plan.NewFilePath(dir.logDirIndex, step.Path), target, change.Content, step.New}), d.NewBytes+step.New.Size
	case change.Origin != "":
		if step.Old != nil {
			dir.logDir.Steps, shown.Reason = append(dir.logDir.Steps, step), shown.Reason+" What has that name now is set aside."
		}
		from := filepath.Base(change.Origin)
		step.Action, step.Path, step.To = plan.Rename, path.Join(dir.name, from), step.Path
		shown.Path, shown.To = store.Join(dir.to, from), target
		// Other steps may change the files of a directory that is renamed.
		if step.Old, err = d.describeEntry(dir, from, !dir.entries[from].Dir); err != nil {
			return err
		}
	}
	shown.Action = string(step.Action)
	dir.logDir.Steps, d.Steps = append(dir.logDir.Steps, step), append(d.Steps, shown)
	return nil
}

// describeEntry describes an entry, so that apply can check it, and adds a file that needs a checksum to oldFiles.
// inFull asks for a file's checksum, or a directory's size.
func (d *draft) describeEntry(dir directory, name string, inFull bool) (*plan.Content, error) {
	path, entry := store.Join(dir.from, name), dir.entries[name]
	switch {
	case entry.Link:
		return &plan.Content{Kind: plan.Link, Size: -1}, nil
	// Only root may look into lost+found.
	case entry.Dir && (!inFull || name == "lost+found"):
		return &plan.Content{Kind: plan.Directory, Size: -1}, nil
	case entry.Dir:
		return d.describeDir(path)
	}
	info, err := d.inputs.Tree.Stat(d.ctx, path)
	if err != nil {
		return nil, logdir.InputError(path, err)
	}
	if modified := info.ModTime(); modified.After(d.startedAt) && modified.Before(time.Now()) {
		return nil, logdir.InputError(path, rebuild.ErrChanged)
	}
	if !info.Mode().IsRegular() {
		return &plan.Content{Kind: plan.Other, Size: -1}, nil
	}
	content := &plan.Content{Kind: plan.File, Size: info.Size()}
	if !inFull && info.Size() > smallFileBytes && d.checksummedBytes+info.Size() <= maxChecksummedBytes {
		inFull, d.checksummedBytes = true, d.checksummedBytes+info.Size()
	}
	if inFull || info.Size() <= smallFileBytes {
		d.oldFiles = append(d.oldFiles, oldFile{path, info, content})
	}
	return content, nil
}

func (d *draft) describeDir(dir string) (*plan.Content, error) {
	entries, err := d.listByName(dir)
	content := &plan.Content{Kind: plan.Directory}
	for name, entry := range entries {
		if info, err := d.inputs.Tree.Stat(d.ctx, store.Join(dir, name)); err == nil && info.Mode().IsRegular() && !entry.Link && name[0] != '.' {
			content.Size += info.Size()
		}
	}
	return content, err
}
