package store

import (
	"os"
	"path"
	"path/filepath"
	"strings"
)

// splitURL splits off a scheme such as "s3://", whose two slashes filepath would make one.
func splitURL(name string) (scheme, rest string, isURL bool) {
	before, rest, isURL := strings.Cut(name, "://")
	if !isURL || len(before) < 2 || strings.ContainsAny(before, `/\.`) {
		return "", name, false
	}
	return before + "://", rest, true
}

// IsURL reports whether a path begins with a scheme.
func IsURL(name string) bool {
	_, _, isURL := splitURL(name)
	return isURL
}

// Join leaves ".." alone, which behind a symbolic link is not the lexical parent.
func Join(dir, name string) string {
	switch {
	case dir == ".":
		return name
	case dir != "" && os.IsPathSeparator(dir[len(dir)-1]):
		return dir + name
	case filepath.Separator != '/' && IsURL(dir):
		return dir + "/" + name
	}
	return dir + string(filepath.Separator) + name
}

// Parent is the lexical parent. That of a URL's first element is that element.
func Parent(name string) string {
	scheme, rest, isURL := splitURL(name)
	if !isURL {
		return filepath.Join(name, "..")
	}
	if parent := path.Join(rest, ".."); parent != "." {
		return scheme + parent
	}
	return scheme + path.Clean(rest)
}

// Absolute is the path cleaned, and from the root.
func Absolute(name string) string {
	if scheme, rest, isURL := splitURL(name); isURL {
		return scheme + path.Clean(rest)
	}
	if absolute, err := filepath.Abs(name); err == nil {
		return absolute
	}
	return name
}

// RealPath is the path made absolute, with symbolic links followed if it is on the local disk.
func RealPath(name string) string {
	if IsURL(name) {
		return Absolute(name)
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved
	}
	name = Absolute(name)
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}
