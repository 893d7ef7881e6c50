package cmd

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/display"
	"kseg/output"
	"kseg/output/csv"
)

// chooseDumpFormat sets up --format and CSV, which print only one type of row.
func (a *app) chooseDumpFormat(o *dumpOptions, firstPath string) error {
	f := &a.common.formatFlags
	switch {
	case o.flagGiven("format") && f.outputGiven:
		return errors.New("give one of --format and --output, as in: -f '%k\\t%s\\n'")
	case o.flagGiven("format"):
		template, err := output.ParseTemplate(o.template)
		if err != nil {
			return fmt.Errorf(`--format: %q %w; a format is like '%%o %%k %%s\n'`, o.template, err)
		}
		o.records, f.format = true, template.Format()
		o.hidesAborted, o.hidesDeleted = true, true
	case f.formatName == "csv":
		if err := o.chooseColumns(f, format.ParseFileName(filepath.Base(firstPath)).Kind); err != nil {
			return err
		}
	default:
		return nil
	}
	a.replacePrinter(f.format, f.options)
	return nil
}

// chooseColumns sets the CSV's type of row and columns in f, for a first file of that kind, and has o ask for those rows.
func (o *dumpOptions) chooseColumns(f *formatFlags, kind format.FileKind) error {
	rows := &f.options.RowType
	switch {
	case f.rowType != "":
	case o.batches:
		*rows = "batch"
	case kind > format.LogFile && kind != format.KRaftSnapshotFile:
		*rows = kind.Extension()[1:]
	}
	usual, all := display.RowFields(*rows)
	if all == nil {
		return fmt.Errorf("--rows: dump has no %q; it has record, control, batch, index, timeindex, txnindex and snapshot", *rows)
	}
	o.records, o.batches = *rows != "batch", *rows == "batch"
	if (len(o.schemas) > 0 || o.undecodable) && *rows == "record" {
		usual = append(usual, "decodeError")
	}
	if o.key.Format == string(display.Windowed) && *rows == "record" {
		usual = append(usual, "windowStart", "windowEnd")
	}
	if o.duplicates && *rows == "record" {
		usual = append(usual, "firstOffset")
	}
	if *rows == "record" {
		usual = append(usual, "aborted", "deleted")
	}
	if f.options.Columns == nil {
		f.options.Columns = csv.FieldColumns(usual...)
	}
	for _, column := range f.options.Columns {
		if !slices.Contains(all, column.Field()) {
			return fmt.Errorf("--fields: a %s has no field %q; it has %s", *rows, column.Field(), strings.Join(all, ", "))
		}
	}
	lacks := func(name string) bool {
		return *rows == "record" && !slices.ContainsFunc(f.options.Columns, func(c csv.Column) bool { return c.Field() == name })
	}
	o.hidesAborted, o.hidesDeleted = lacks("aborted"), lacks("deleted")
	return nil
}
