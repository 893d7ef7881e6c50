// Package clitest holds the tests that run kseg's whole command line, on the
// corpus in testdata and on logs built by logtest. It has no code of its own.
package clitest
