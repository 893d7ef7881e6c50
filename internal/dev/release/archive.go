package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

// member is a file in an archive.
type member struct {
	name string
	mode fs.FileMode
	data []byte
}

// readTree reads dir as if it were named folder. Owners and modes are not this machine's.
func readTree(dir, folder string) (members []member, err error) {
	tree := os.DirFS(dir)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		m := member{name: path.Join(folder, name), mode: 0o644}
		if strings.TrimSuffix(name, ".exe") == "kseg" {
			m.mode = 0o755
		}
		m.data, err = fs.ReadFile(tree, name)
		members = append(members, m)
		return err
	})
	return members, err
}

func packTar(members []member, date time.Time) ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, m := range members {
		if err := archive.WriteHeader(&tar.Header{Name: m.name, Mode: int64(m.mode), Size: int64(len(m.data)), ModTime: date}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(m.data); err != nil {
			return nil, err
		}
	}
	err := cmp.Or(archive.Close(), zipped.Close())
	return packed.Bytes(), err
}

func packZip(members []member, date time.Time) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: date}
		header.SetMode(m.mode)
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(m.data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}
