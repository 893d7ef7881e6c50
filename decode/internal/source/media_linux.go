package source

import "syscall"

// The block layer's medium and integrity errors, then a file system's wrong
// checksum and corrupt structure.
var mediaErrors = [...]syscall.Errno{syscall.ENODATA, syscall.EILSEQ, syscall.EBADMSG, syscall.EUCLEAN}
