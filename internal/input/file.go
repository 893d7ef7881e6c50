package input

import (
	"cmp"
	"path/filepath"

	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/internal/store/foreign"
	"kseg/internal/store/tiered"
)

// parentDir is the directory of a file that was asked for by name.
type parentDir struct {
	// siblings is set for an ordinary directory, and remote for one in tiered storage.
	siblings *logdir.Siblings
	remote   *Source
}

// parentAt lists dir, once, as the directory of a file that was asked for.
func (r *resolver) parentAt(dir string) *parentDir {
	if r.parents[dir] != nil {
		return r.parents[dir]
	}
	// The file is read even if its directory cannot be listed. The store's Meter has the failure.
	contents, _ := r.files.List(dir)
	if r.parents[dir] = new(parentDir); tiered.HoldsRemoteSegments(contents.Files) {
		r.parents[dir].remote = &Source{Bucket: r.newBucket(dir, contents.Entries)}
	} else {
		r.parents[dir].siblings = r.lister.Siblings(dir, contents)
	}
	return r.parents[dir]
}

func (r *resolver) addFile(path string) error {
	dir, name := filepath.Split(path)
	if err := r.checkForeign(path); err != nil {
		return err
	}
	parentDir := r.parentAt(cmp.Or(dir, "."))
	switch _, isObject := tiered.ParseObjectName(name); {
	case parentDir.remote == nil:
		r.add(parentDir.siblings.File(path))
	case isObject:
		return r.addObject(path, "", parentDir.remote)
	default:
		r.add(r.lister.Siblings(cmp.Or(dir, "."), logdir.Listing{}).File(path))
	}
	return nil
}

// checkForeign recognises another product's object by its name or, unless a broker could have named it, by its bytes.
func (r *resolver) checkForeign(path string) error {
	if err := foreign.CheckName(lastThreeElements(path)); err != nil || format.ParseFileName(filepath.Base(path)).Offset >= 0 {
		return err
	}
	// A pipe's bytes can be read only once. Whatever reads the file reports why it cannot.
	if info, _ := r.files.Stat(path); info != nil && info.Mode().IsRegular() {
		if file, _ := r.files.Tree.Open(r.files.Context(), path); file != nil {
			defer file.Close() //nolint:errcheck // It was only read.
			return foreign.CheckBytes(file, info.Size())
		}
	}
	return nil
}

func lastThreeElements(path string) []string {
	path = store.Absolute(path)
	dir := store.Parent(path)
	return []string{filepath.Base(store.Parent(dir)), filepath.Base(dir), filepath.Base(path)}
}
