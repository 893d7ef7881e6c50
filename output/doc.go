// Package output prints. Each command has a view, which gives its results as rows
// and as a table; each format has an Encoder, which takes one of the two. Nothing
// that it stands on prints.
//
// It is part of the kseg command and is not offered as a library: its exported
// names may change in any release.
package output
