package value

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/internal/value/protobuf"
	"kseg/internal/value/registry"
)

// addIfReply takes a .json file in a directory if it is a saved reply of a registry. Most are something else.
func (l *loader) addIfReply(path string) error {
	data, err := readSchemaFile(l.Files, path)
	if err != nil && !errors.Is(err, errFileTooLong) {
		return logdir.InputError(path, err)
	}
	if registry.ParseReplies([]byte(asText(data))) != nil {
		l.addFile(path)
	}
	return nil
}

// loadSchemaFiles reads the schema files, and compiles the types that the user named. An unreadable file is an error.
// An invalid one is left out, with a notice.
func (l *loader) loadSchemaFiles(namesType bool) error {
	// Without a named type, files add to a registry only if they are replies, which have ids.
	onlyReplies := !namesType && len(l.catalogue.registries) > 0
	var files fileSchemas
	var replies []savedReply
	var invalid []error
	for _, path := range l.schemaFiles {
		if onlyReplies && kindByName(path) != otherFile {
			continue
		}
		data, err := readSchemaFile(l.Files, path)
		if errors.Is(err, errFileTooLong) {
			invalid = append(invalid, logdir.InputError(path, err))
			continue
		}
		if err != nil {
			return logdir.InputError(path, err)
		}
		found := registry.ParseReplies([]byte(asText(data)))
		for _, reply := range found {
			replies = append(replies, savedReply{path, reply})
		}
		if found == nil && !onlyReplies {
			if err := files.parse(path, data); err != nil {
				invalid = append(invalid, err)
			}
		}
	}
	if err := l.addReplies(replies); err != nil || onlyReplies {
		return err
	}
	if namesType {
		invalid = append(invalid, files.parseReplies(replies)...)
	}
	if len(invalid) > 0 && len(files.avro)+len(files.protoFiles)+len(files.descriptorFiles) == 0 && len(invalid) >= len(l.schemaFiles) {
		return invalid[0]
	}
	for _, err := range invalid {
		l.Notice(err.Error() + "; the file is left out")
	}
	files.noteDefinitions()
	files.readImport = l.readImport
	// Workers may link more files, for an Any, and must not read.
	defer func() { files.readImport = nil }()
	if err := l.chooseType(&files, &l.catalogue.key, "key"); err != nil {
		return err
	}
	return l.chooseType(&files, &l.catalogue.value, "value")
}

// chooseType compiles from the files the type that plan names, unless that is left to a registry. name is "key" or
// "value".
func (l *loader) chooseType(files *fileSchemas, plan *sidePlan, name string) (err error) {
	if plan.namesType() {
		plan.fromFile, err = files.compileNamedType(plan.Side, name)
	}
	if errors.Is(err, errNoSuchType) && len(l.catalogue.registries) > 0 && (len(l.schemaFiles) == 0 || plan.Type == "") {
		return nil
	}
	return err
}

// savedReply is an answer of a registry's API that the user has saved in a file.
type savedReply struct {
	path string
	*registry.Reply
}

// addReplies makes a registry of the replies that have ids.
func (l *loader) addReplies(replies []savedReply) error {
	log := &registry.Log{Name: "the saved replies"}
	l.catalogue.glue = map[registry.GUID]*registry.Schema{}
	for _, r := range replies {
		if err := log.AddReply(r.Reply); err != nil {
			return logdir.InputError(r.path, err)
		}
		if r.GlueID != (registry.GUID{}) {
			// Glue has no references.
			l.catalogue.glue[r.GlueID] = &registry.Schema{Type: r.Type, Text: r.Text}
		}
	}
	if log.Len() > 0 {
		l.catalogue.registries = append(l.catalogue.registries, log)
	}
	return nil
}

// parseReplies adds the schemas in replies as files. A schema that another refers to gets the name that is imported.
func (s *fileSchemas) parseReplies(replies []savedReply) (invalid []error) {
	names := map[registry.Reference]string{}
	for _, r := range replies {
		for _, reference := range r.References {
			names[registry.Reference{Subject: reference.Subject, Version: reference.Version}] = reference.Name
		}
	}
	for _, r := range replies {
		kind, path := avroText, r.path
		if r.Type == registry.Protobuf {
			if kind = protobufText; names[registry.Reference{Subject: r.Subject, Version: r.Version}] != "" {
				path += "/" + names[registry.Reference{Subject: r.Subject, Version: r.Version}]
			}
		} else if r.Type != registry.Avro {
			continue
		}
		if err := s.parseAs(kind, path, []byte(r.Text)); err != nil {
			invalid = append(invalid, err)
		}
	}
	return invalid
}

// readImport looks for an import that was not given: beside the importing file, and then in each directory above
// it, since an import's path starts at the root of its tree. It returns nil if there is none.
func (l *loader) readImport(from *protobuf.File, wanted string) (*protobuf.File, error) {
	if !filepath.IsLocal(wanted) || kindByName(wanted) != protobufText {
		return nil, nil
	}
	beside := store.Parent(store.Absolute(filepath.FromSlash(from.Name())))
	var paths []string
	for dir := beside; !slices.Contains(paths, store.Join(dir, wanted)); dir = store.Parent(dir) {
		// Above its own directory, the importing file must lie under the import's first directory, or its package's.
		below, _, _ := strings.Cut(strings.TrimLeft(filepath.ToSlash(strings.TrimPrefix(beside, dir)), "/"), "/")
		if below == "" || strings.HasPrefix(wanted, below+"/") || from.InPackageDir(strings.TrimPrefix(beside, dir)) {
			paths = append(paths, store.Join(dir, wanted))
		}
		if dir == store.Parent(dir) {
			break
		}
	}
	if !isBuiltInPath(wanted) {
		paths = append(paths, store.Join(beside, filepath.Base(wanted)))
	}
	for _, path := range paths {
		if store.RealPath(path) == store.RealPath(from.Name()) {
			continue
		}
		data, err := readSchemaFile(l.Files, path)
		if logdir.IsAbsent(err) {
			continue
		}
		if err != nil {
			return nil, logdir.InputError(path, err)
		}
		return protobuf.Parse(filepath.ToSlash(path), asText(data))
	}
	return nil, nil
}
