//go:build !linux

package rebuild

import "os"

func startWriting(*os.File, int64, int64) {}
