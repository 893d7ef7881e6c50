// Package cmd is kseg's command line: one file a command, with its flags, its
// wiring and its exit code. It stands on every other package.
//
// It is not offered as a library: its exported names may change in any release.
package cmd
