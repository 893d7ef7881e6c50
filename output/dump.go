package output

import (
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/query"
)

// Dump is the sink of the dump command, and makes its renderers.
type Dump struct {
	*Printer
	formats          payloadFormats
	batches, records bool
	// headed is the file whose name and column titles were printed last.
	headed string
}

// NewDump prepares to print a selection's rows.
func (p *Printer) NewDump(selection *query.Selection, keyFormat, valueFormat Format) *Dump {
	return &Dump{Printer: p, formats: payloadFormats{keyFormat, valueFormat}, batches: selection.Batches, records: selection.Records}
}

// NewRenderer makes one worker's renderer.
func (d *Dump) NewRenderer() query.Renderer {
	if d.json {
		return &jsonRows{payloadFormats: d.formats}
	}
	return d.newTable()
}

func (d *Dump) newTable() *tableRows {
	table := &tableRows{payloadFormats: d.formats, style: d.style}
	if d.batches && d.records {
		table.indent = recordIndent
	}
	return table
}

// Rows prints rendered rows at once, so that a reader need not wait for more.
func (d *Dump) Rows(source *query.Source, rows []byte) error {
	// Rows are their own sign of progress.
	d.StopProgress()
	if !d.json && d.headed != source.Path {
		d.head(source)
	}
	if _, err := d.Write(rows); err != nil {
		return err
	}
	return d.Flush()
}

func (d *Dump) head(source *query.Source) {
	if d.findings.file != source.Path {
		d.title(fitEnd(source.Path, d.style.width))
	}
	d.headed, d.findings.file = source.Path, source.Path
	table := d.newTable()
	table.use(source)
	isLog := source.Kind == format.LogFile || source.Kind == format.KRaftSnapshotFile
	if !isLog {
		d.line(d.style.paint(bold, heading(table.others, 0)))
	}
	if isLog && d.batches {
		d.line(d.style.paint(bold, heading(table.batches, 0)))
	}
	if isLog && d.records {
		d.line(d.style.paint(bold, heading(table.records, table.indent)))
	}
}

// Finding prints damage where it lies among the rows. None is left out as a
// repeat, or rows would seem to follow each other that do not.
func (d *Dump) Finding(f finding.Finding) error {
	if d.json {
		return d.Printer.Finding(f)
	}
	d.Add(f)
	if d.findings.file != f.File {
		d.title(fitEnd(f.File, d.style.width))
		d.findings.file = f.File
	}
	d.findingLines(f)
	return d.Flush()
}
