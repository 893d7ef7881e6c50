//go:build !linux && !darwin && !freebsd

package inventory

func isLocked(string) bool { return false }
