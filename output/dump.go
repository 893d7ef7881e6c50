package output

import (
	"kseg/internal/display"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/query"
	"kseg/output/table"
)

// Dump prints the rows and findings of the dump command.
type Dump struct {
	*Printer
	selection *query.Selection
	// currentFile is the file whose rows were printed last.
	currentFile string
	// partitionWidth is the width of the longest partition name if the rows of several partitions alternate, and else 0.
	// A table then names each row's partition, and has one heading.
	partitionWidth int
	// largestOffset is the highest log end offset of those partitions. It sets the width of the offset column.
	largestOffset int64
}

// NewDump prepares to print a selection's rows.
func (p *Printer) NewDump(selection *query.Selection) *Dump {
	return &Dump{Printer: p, selection: selection}
}

// Interleave says that the rows of these partitions will alternate.
func (d *Dump) Interleave(partitions []*logdir.Partition) {
	for _, p := range partitions {
		d.partitionWidth = max(d.partitionWidth, table.Width(table.Printable(partitionName(p))))
		if n := len(p.Segments); n > 0 {
			d.largestOffset = max(d.largestOffset, p.LogEnd().Offset)
		}
	}
}

// NewRenderer makes one worker's renderer.
func (d *Dump) NewRenderer() query.Renderer { return d.encoder.renderer(d) }

func (d *Dump) newTableRenderer() *tableRenderer {
	rows := &tableRenderer{Style: d.Style, hidesKeys: d.selection.KeyFormat == display.None, partitionWidth: d.partitionWidth, largestOffset: d.largestOffset, showsFirstOffset: d.selection.Duplicates}
	if d.selection.KeyFormat == display.Windowed {
		rows.windowWidth = len("@") + table.SecondsWidth
	}
	if d.selection.Batches && d.selection.Records {
		rows.indent = recordIndent
	}
	return rows
}

// Rows prints rendered rows at once, so that a reader need not wait for more.
func (d *Dump) Rows(source *display.Source, rows []byte) error {
	// Printed rows make the progress bar unnecessary.
	d.StopProgress()
	if d.currentFile != source.Path && (d.partitionWidth == 0 || d.currentFile == "") {
		d.currentFile = source.Path
		d.encoder.printHeader(d, source)
	}
	d.encoder.write(rows)
	return d.Flush()
}

// Large prints a record that is too large to hold, part by part as it is rendered.
func (d *Dump) Large(record *display.Record) error {
	if err := d.Rows(record.Source, nil); err != nil {
		return err
	}
	spilling := *record
	spilling.Spill = d.encoder.write
	return d.Rows(record.Source, d.NewRenderer().Record(nil, &spilling))
}

func (d *Dump) startFile(path string) {
	if d.partitionWidth > 0 {
		d.Section()
	} else {
		d.printFileTitle(path)
	}
}

func (d *Dump) printFileTitle(path string) {
	if d.Heading != path {
		d.Title(table.FitEnd(path, d.Width))
		d.Heading = path
	}
}

// Findings prints damage where it lies among the rows. Repeated findings are
// printed too, so that every gap in the rows is visible.
func (d *Dump) Findings(findings []finding.Finding) error {
	return d.show(func() { d.emitFindings(findings) }, func() {
		for _, f := range findings {
			if d.Heading != f.File {
				d.currentFile = ""
			}
			d.printFileTitle(f.File)
			d.printFinding(f)
		}
	})
}
