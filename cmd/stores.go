package cmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/internal/store/archive"
	"kseg/internal/store/pagecache"
	"kseg/internal/store/s3"
	"kseg/internal/store/tiered"
)

// storeFlags are the flags for S3, archives and the read rate.
type storeFlags struct {
	bucket s3.Options
	// maxRate is in bytes read a second. maxUnpacked is the bytes that an archive may extract to, however small it is.
	maxRate, maxUnpacked optionalInt
}

func (a *app) addStoreFlags(command *cobra.Command) {
	var f storeFlags
	f.maxRate.define(command, "max-rate", "", parseRate, "read at most `SIZE` a second, as in 50MiB")
	f.maxUnpacked.define(command, "max-unpacked", "", parsePositiveSize, "let an archive extract to `SIZE`, however small it is")
	command.Flags().StringVar(&f.bucket.Endpoint, "endpoint-url", "", "the `URL` of the store behind s3:// paths, if it is not AWS")
	command.Flags().BoolVar(&f.bucket.Unsigned, "no-sign-request", false, "read a public bucket, with no credentials")
	addRequestPayerFlag(command, &f.bucket.RequesterPays)
	if a.scope.Keys == nil {
		a.scope.Keys = tiered.Keys{}
	}
	command.Flags().Var(decryptionKeysFlag{a.scope.Keys}, "decryption-key", "decrypt remote segments with the private key `ID=FILE`; may be repeated")
	completeWith(command, "decryption-key")
	command.PersistentPreRun = func(*cobra.Command, []string) {
		f.bucket.ReadsAll = !f.maxRate.isSet && givenAnnotation(command, seeksAnnotation) == ""
		a.setUpInputs(command.Context(), f)
	}
}

func parseRate(text string) (int64, error) { return parsePositiveSize(strings.TrimSuffix(text, "/s")) }

// inputs returns the logdir.Files that opens this run's inputs.
func (a *app) inputs(ctx context.Context) *logdir.Files {
	if a.files == nil {
		a.setUpInputs(ctx, storeFlags{})
	}
	return a.files
}

// setUpInputs sets a.files. It lists a Mounter for each kind of store besides the local disk, outermost first.
func (a *app) setUpInputs(ctx context.Context, f storeFlags) {
	disk := a.Disk
	if disk == nil {
		disk = store.Local{Deferred: new(pagecache.Deferred)}
	}
	tree := store.NewTree(disk,
		a.lowerGCPercentForS3,
		s3.Mounter(f.bucket),
		archive.Mounter(archive.Options{Limit: f.maxUnpacked.or(0), Report: a.reportInputFailure}),
	)
	if f.maxRate.isSet {
		tree.Meter.SetRateLimit(f.maxRate.value)
	}
	if a.In != nil {
		a.In = tree.SetStdin(ctx, a.In)
	}
	a.files = logdir.NewFiles(ctx, tree)
	a.files.Options = a.walkOptions().Options
}

// lowerGCPercentForS3 is a Mounter only to see each path. It mounts nothing.
func (a *app) lowerGCPercentForS3(_ context.Context, _ *store.Tree, path string) error {
	if store.IsURL(path) {
		a.gc.lowerGCPercent(bucketGCPercent)
	}
	return nil
}

func (a *app) reportInputFailure(path string, err error) {
	a.report.Failure(logdir.InputError(path, err))
}

// unreportedFailure is a failed read that the command may have ignored.
// It is for a run that has no other failure to report.
func (a *app) unreportedFailure() error {
	if a.files == nil {
		return nil
	}
	if denied := a.files.Tree.Meter.FirstDenied(); denied != nil {
		return logdir.InputError(denied.Path, denied.Err)
	}
	return a.files.Failure()
}

func (a *app) closeInputs() {
	if a.files != nil {
		_ = a.files.Tree.Close() // Nothing was written, so nothing can be lost.
	}
}

// markIncompleteArchive marks a finding in an incomplete archive, so that the archive is reported as the cause.
func (a *app) markIncompleteArchive(f finding.Finding) finding.Finding {
	if a.files != nil && a.files.Tree.Incomplete(f.File) {
		return f.InIncompleteArchive()
	}
	return f
}
