// Package pagecache reads a file and leaves the page cache as it was, so that a running broker keeps
// the pages that it serves from. Only Linux is asked; elsewhere a Reader just reads.
package pagecache
