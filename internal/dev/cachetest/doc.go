// Package cachetest sets and reads what Linux has of a file in the page cache, for tests and the benchmark.
package cachetest
