package source

import "syscall"

// mediaErrors are ERROR_CRC, SECTOR_NOT_FOUND, READ_FAULT, DATA_CHECKSUM_ERROR,
// DEVICE_HARDWARE_ERROR, IO_DEVICE, FILE_CORRUPT and DISK_CORRUPT.
var mediaErrors = [...]syscall.Errno{23, 27, 30, 323, 483, 1117, 1392, 1393}
