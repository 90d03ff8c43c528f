package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"sigs.k8s.io/yaml"

	"github.com/taintd/taintd/internal/version"
	"github.com/taintd/taintd/test/tools"
)

// These are how Helm knows a chart in a registry.
const (
	helmConfig  = "application/vnd.cncf.helm.config.v1+json"
	helmContent = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// parseChart returns nil for none. The default is the folder charts beside the image.
func parseChart(typed string, image name.Tag) (*name.Tag, error) {
	switch typed = strings.TrimPrefix(strings.TrimSpace(typed), "oci://"); typed {
	case "none":
		return nil, nil
	case "":
		typed = path.Dir(image.Repository.Name()) + "/charts/taintd"
	}
	tag, err := name.NewTag(typed+":"+version.Number, name.StrictValidation)
	if err != nil {
		return nil, fmt.Errorf("CHART needs a registry and a name, and no tag, such as registry.example.com/charts/taintd: %w", err)
	}
	if tag.Repository == image.Repository {
		return nil, errors.New("CHART is the image's own repository; name another")
	}
	return &tag, nil
}

// pushChart returns the digest of the chart.
func pushChart(to, image name.Tag, digest v1.Hash) (pushed v1.Hash, err error) {
	chart, login := os.DirFS(tools.Path("deploy/chart")), remote.WithAuthFromKeychain(authn.DefaultKeychain)
	about, err := fs.ReadFile(chart, "Chart.yaml")
	if err != nil {
		return pushed, err
	}
	if about, err = yaml.YAMLToJSON(about); err != nil {
		return pushed, err
	}
	// The digest goes with the tag, so that a tag which a user sets still counts.
	archive, err := packChart(chart, fmt.Sprintf("  repository: %s\n  tag: %s@%s\n", image.Repository, image.TagStr(), digest))
	if err != nil {
		return pushed, err
	}
	var parts []v1.Descriptor
	for _, blob := range []v1.Layer{static.NewLayer(about, helmConfig), static.NewLayer(archive, helmContent)} {
		part, err := partial.Descriptor(blob)
		if err = errors.Join(err, remote.WriteLayer(to.Repository, blob, login)); err != nil {
			return pushed, err
		}
		parts = append(parts, *part)
	}
	manifest, err := json.Marshal(v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: parts[0], Layers: parts[1:]})
	if err != nil {
		return pushed, err
	}
	if pushed, _, err = v1.SHA256(bytes.NewReader(manifest)); err != nil {
		return pushed, err
	}
	return pushed, remote.Put(to, &remote.Descriptor{Descriptor: v1.Descriptor{MediaType: types.OCIManifestSchema1}, Manifest: manifest}, login)
}

// packChart is helm package, with these lines for the image in the values.
func packChart(chart fs.FS, image string) ([]byte, error) {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	err := fs.WalkDir(chart, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(chart, file)
		if err != nil {
			return err
		}
		if file == "values.yaml" {
			content = bytes.Replace(content, []byte("  repository: localhost/taintd\n  tag: dev\n"), []byte(image), 1)
		}
		if err := files.WriteHeader(&tar.Header{Name: "taintd/" + file, Mode: 0o644, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err = files.Write(content)
		return err
	})
	err = errors.Join(err, files.Close(), compressed.Close())
	return archive.Bytes(), err
}
