// Package output prints results. Each command has a view, which gives its results as
// JSON rows and as a table; each format has an Encoder, which takes one of the two.
// No package below this one prints.
//
// It is part of the kseg command and is not offered as a library: its exported
// names may change in any release.
package output
