package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kseg/output"
	"kseg/output/csv"
)

// formatFlags say how results are printed.
type formatFlags struct {
	// These are --output, --fields and --rows, as they were typed.
	formatName, fields, rowType string
	width                       optionalInt
	// outputGiven says that --output was given.
	outputGiven bool

	// format and options are what chooseFormat makes of the flags.
	format  output.Format
	options output.Options
}

func (f *formatFlags) define(command *cobra.Command) {
	var names []string
	for _, format := range formatsOf(command) {
		names = append(names, format.Name)
	}
	addChoiceFlag(command, &f.formatName, "output", "o", strings.Join(names, ", "), names...)
	command.Flags().StringVar(&f.fields, "fields", "", "the CSV columns, as a `LIST` of paths into the JSON row, such as offset,value.id")
	command.Flags().StringVar(&f.rowType, "rows", "", "the `TYPE` of the JSON rows that CSV takes (default the command's main one)")
	f.width.define(command, "width", "", parseCount, "fit tables to `N` columns; 0 cuts nothing (default the terminal's width; 0 for a pipe or a file)")
}

// chooseFormat picks the format, once the flags are parsed.
func (f *formatFlags) chooseFormat(command *cobra.Command) (err error) {
	flags := command.Flags()
	f.outputGiven = flags.Changed("output")
	if flags.Changed("fields") || flags.Changed("rows") {
		if f.outputGiven && f.formatName != "csv" {
			return errors.New("--fields and --rows are for -o csv; pick from JSON with jq")
		}
		f.formatName, f.outputGiven = "csv", true
	}
	formats := formatsOf(command)
	f.format = formats[slices.IndexFunc(formats, func(format output.Format) bool { return format.Name == f.formatName })]
	rowType := cmp.Or(f.rowType, givenAnnotation(command, rowsAnnotation), command.Annotations[rowsAnnotation])
	f.options = output.Options{Width: int(min(f.width.or(-1), 1<<20)), RowType: rowType}
	if f.options.ColumnsNamed = flags.Changed("fields"); f.options.ColumnsNamed {
		if f.options.Columns, err = csv.ParseColumns(f.fields); err != nil {
			return fmt.Errorf("--fields: %q %w", f.fields, err)
		}
	}
	return nil
}

// replacePrinter makes a printer for a format. It must be called before anything is printed.
func (a *app) replacePrinter(format output.Format, options output.Options) {
	a.printer = output.NewPrinter(a.Out, a.Err, format, options)
	a.report.reassess, a.report.print, a.report.notice = a.markIncompleteArchive, a.printer.Findings, a.printer.Notice
}
