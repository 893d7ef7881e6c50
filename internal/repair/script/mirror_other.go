//go:build !amd64

package script

func mirrorBlocks(_, _ []byte) int { return 0 }
