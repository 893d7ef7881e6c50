package source

import "syscall"

// mediaErrors are the block layer's medium and integrity errors, then a file system's wrong
// checksum and corrupt structure.
var mediaErrors = [...]syscall.Errno{syscall.ENODATA, syscall.EILSEQ, syscall.EBADMSG, syscall.EUCLEAN}
