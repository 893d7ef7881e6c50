package value

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/internal/value/registry"
	"kseg/internal/walk"
)

// Request says where the schemas are, and how to use them.
type Request struct {
	// Paths are _schemas partitions, schema files, directories above either, and registry URLs. If several
	// registries have an id, the first is used.
	Paths      []string
	Key, Value Side
	Framing    Framing

	Files   *logdir.Files
	Options walk.Options
	// Getenv reads a registry's credentials from the environment.
	Getenv func(string) string
	// Reporter gets what is wrong with a _schemas partition, and Notice what else the user should know.
	Reporter finding.Reporter
	Notice   func(string)
}

// Check reports flags that make no sense together. It reads nothing.
func (r *Request) Check() error {
	check := func(s Side, name string) error {
		switch {
		case s.disabled() && s.Type != "":
			return fmt.Errorf("--%s-type has no use with --%[1]s-format %s; leave one of them out", name, s.Format)
		case s.namesType() && len(r.Paths) == 0:
			return fmt.Errorf("%s needs the schema, as in: --schemas order.avsc", s.typeFlag(name))
		}
		return nil
	}
	if r.Framing != "" && r.Framing != Auto && r.Framing != NoFraming && len(r.Paths) == 0 {
		return fmt.Errorf("--framing %s needs the schema, as in: --schemas order.avsc --value-type Order", r.Framing)
	}
	if err := check(r.Key, "key"); err != nil {
		return err
	}
	return check(r.Value, "value")
}

type loader struct {
	Request
	catalogue *Catalogue
	// schemaFiles are the files found so far. visitedPaths has their real paths, and those of the directories already searched.
	schemaFiles  []string
	visitedPaths map[string]bool
}

// Load reads the _schemas partitions, and compiles the types that the user named. It sends no request to a registry.
func Load(ctx context.Context, request Request) (*Catalogue, error) {
	c := &Catalogue{key: sidePlan{Side: request.Key}, value: sidePlan{Side: request.Value}, framing: cmp.Or(request.Framing, Auto)}
	l := loader{Request: request, catalogue: c, visitedPaths: map[string]bool{}}
	for _, path := range request.Paths {
		if err := l.addPath(ctx, path); err != nil {
			return nil, err
		}
	}
	named := c.key.namesType() || c.value.namesType()
	if err := l.loadSchemaFiles(named); err != nil {
		return nil, err
	}
	if !named && len(c.registries)+len(c.glue) == 0 {
		l.Notice("schema files are used only for the type that you name: add --value-type NAME, or --key-type NAME")
	}
	if ids := registry.ConflictingIDs(c.logRegistries()); len(ids) > 0 {
		l.Notice(fmt.Sprintf("warning: an id stands for more than one schema (%s); for such an id kseg takes the first registry that has it, "+
			"and there the topic's own subject, or else the one schema that fits", finding.JoinFirst(strings.Fields(strings.Trim(fmt.Sprint(ids), "[]")), 5)))
	}
	return c, nil
}

func (l *loader) addPath(ctx context.Context, path string) error {
	if registry.IsURL(path) {
		access, err := registry.AccessFrom(l.Getenv)
		if err != nil {
			return err
		}
		client, err := registry.NewClient(ctx, path, access)
		if err != nil {
			return err
		}
		l.catalogue.registries, l.catalogue.hasRemoteRegistry = append(l.catalogue.registries, client), true
		return nil
	}
	if err := l.Files.MountPath(path); err != nil {
		return openError(path, err)
	}
	info, err := l.Files.Stat(path)
	if err != nil {
		return openError(path, err)
	}
	if !info.IsDir() && format.ParseFileName(filepath.Base(path)).Kind == format.UnknownFile {
		l.addFile(path)
		return nil
	}
	found := input.Resolve(l.Files, path)
	logs := schemaLogs(found, path)
	for _, failure := range found.Failures {
		failed, _ := logdir.SplitInputError(failure)
		switch name, isPartition := format.ParseDirName(filepath.Base(failed)); {
		case failed == path && info.IsDir(), errors.Is(failure, errors.ErrUnsupported) && info.IsDir():
			// The directory holds no Kafka files. It may hold schema files, and is listed again for them.
		case len(logs) > 0 && isPartition && name.Topic != kafka.SchemasTopic:
			// A partition of another topic holds no schemas.
			l.visitedPaths[store.RealPath(failed)] = true
		default:
			return failure
		}
	}
	if err := l.addLogs(ctx, logs); err != nil || !info.IsDir() && len(logs) > 0 {
		return err
	}
	for _, p := range found.Partitions {
		l.visitedPaths[store.RealPath(p.Dir)] = true
	}
	earlier := len(l.schemaFiles)
	alreadySearched := l.visitedPaths[store.RealPath(path)] && len(found.Partitions) == 0
	if info.IsDir() {
		if err := l.addDir(ctx, path, len(logs) == 0); err != nil {
			return err
		}
	}
	if len(logs) == 0 && len(l.schemaFiles) == earlier && !alreadySearched {
		return logdir.InputError(path, errors.New("holds no _schemas partition, and no .avsc, .proto or descriptor-set file"))
	}
	return nil
}

// openError names the path without any password, since it may be a registry's URL that was mistyped.
func openError(path string, err error) error {
	err = logdir.InputError(store.Redact(path), err)
	if strings.ContainsAny(path[len(filepath.VolumeName(path)):], ":@") && !strings.HasPrefix(path, "s3://") {
		return fmt.Errorf("%w; a registry's URL begins with http:// or https://", err)
	}
	return err
}

// schemaLogs picks the _schemas partitions. A partition that the user named may belong to any topic.
func schemaLogs(found logdir.Found, path string) (logs []*logdir.Partition) {
	for _, p := range found.Partitions {
		if len(p.Segments) > 0 && (p.Topic == kafka.SchemasTopic || p.Path() == path) {
			logs = append(logs, p.Whole())
		}
	}
	return logs
}

func (l *loader) addFile(path string) {
	if resolved := store.RealPath(path); !l.visitedPaths[resolved] {
		l.visitedPaths[resolved], l.schemaFiles = true, append(l.schemaFiles, path)
	}
}

// addDir adds the schema files below dir, and if withReplies is set, the saved replies of a registry.
func (l *loader) addDir(ctx context.Context, dir string, withReplies bool) error {
	resolved := store.RealPath(dir)
	if l.visitedPaths[resolved] {
		return nil
	}
	l.visitedPaths[resolved] = true
	entries, err := l.Files.Tree.List(ctx, dir)
	if err != nil {
		return logdir.InputError(dir, err)
	}
	slices.SortFunc(entries, func(a, b store.Entry) int { return strings.Compare(a.Name, b.Name) })
	for _, entry := range entries {
		switch path := store.Join(dir, entry.Name); {
		case strings.HasPrefix(entry.Name, ".") || entry.Name == "lost+found":
		case entry.Dir:
			if err := l.addDir(ctx, path, withReplies); err != nil {
				return err
			}
		case kindByName(entry.Name) != otherFile:
			l.addFile(path)
		case withReplies && strings.EqualFold(filepath.Ext(entry.Name), ".json"):
			if err := l.addIfReply(path); err != nil {
				return err
			}
		case entry.Link:
			// The link may lead to a directory that cannot be reached.
			if _, err := l.Files.Stat(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return logdir.InputError(path, err)
			}
		}
	}
	return nil
}

// addLogs makes one registry from the replicas of each topic. It reads the most advanced replica, and the
// next one only if that is incomplete.
func (l *loader) addLogs(ctx context.Context, partitions []*logdir.Partition) error {
	var topicIDs []string
	replicas := map[string][]*logdir.Partition{}
	for _, p := range partitions {
		// Partitions without a topic id count as replicas of one topic.
		id, err := p.TopicID()
		if err != nil && len(partitions) > 1 {
			l.Reporter.Failure(logdir.InputError(p.TopicIDFile, err))
		}
		if replicas[id] = append(replicas[id], p); len(replicas[id]) == 1 {
			topicIDs = append(topicIDs, id)
		}
	}
	for _, id := range topicIDs {
		log, end := new(registry.Log), int64(0)
		for i, replica := range cluster.Rank(replicas[id], -1) {
			if i > 0 && !log.Incomplete {
				break
			}
			replayed, err := l.replay(ctx, replica.Partition, log)
			if err != nil {
				return err
			}
			// Compaction leaves the log start offset at 0. A higher one means that retention has deleted schemas.
			log.Incomplete, end = replayed.Incomplete || replayed.Start > 0 || replayed.End < end, max(end, replayed.End)
		}
		switch path := replicas[id][0].Path(); {
		case log.Len() == 0 && replicas[id][0].Topic != kafka.SchemasTopic:
			return logdir.InputError(path, errors.New("holds no schemas; --schemas takes the registry's own topic, which is usually _schemas-0"))
		case log.Incomplete:
			l.Notice(path + " is damaged or incomplete, so schemas may be missing")
		case log.Len() == 0:
			l.Notice(path + " holds no schemas")
		}
		l.catalogue.registries = append(l.catalogue.registries, log)
	}
	return nil
}

// replay applies the records of a _schemas partition to log, and reports those that it skips.
func (l *loader) replay(ctx context.Context, p *logdir.Partition, log *registry.Log) (*walk.Replayed, error) {
	var skipped int
	var first finding.Finding
	replayed, err := walk.Replay(ctx, l.Options, p, walk.Unbounded, l.Reporter, func(r *walk.Record) error {
		if r.Batch.Control() {
			return nil
		}
		if why := log.Apply(r.Offset, r.Key, r.Value); why != nil {
			if skipped++; skipped == 1 {
				message := fmt.Sprintf("The record at offset %d is not a valid schema: %v.", r.Offset, why)
				first = p.Finding(finding.RecordSkipped, r.Segment.Path, message).Offsets(r.Offset, r.Offset)
			}
		}
		return nil
	})
	if err != nil || skipped == 0 || log.Len() == 0 {
		return replayed, err
	}
	if skipped > 1 {
		first.Message += fmt.Sprintf(" The same is true of %d later records.", skipped-1)
	}
	return replayed, l.Reporter.Finding(first)
}

// FindSchemasPartition returns the path of a _schemas partition among these partitions or in their log directories, or "".
func FindSchemasPartition(partitions []*logdir.Partition) string {
	asked := map[*logdir.LogDir]bool{nil: true}
	for _, p := range partitions {
		if p.Topic == kafka.SchemasTopic {
			return p.Dir
		}
		if !asked[p.LogDir] {
			asked[p.LogDir] = true
			if dir := store.Join(p.LogDir.Path, kafka.SchemasTopic+"-0"); p.Files.Exists(dir) {
				return dir
			}
		}
	}
	return ""
}
