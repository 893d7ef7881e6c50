//go:build !linux

package usage

func useHugePages[T any]([]T) {}
