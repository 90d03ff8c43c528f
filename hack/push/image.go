package main

import (
	"archive/tar"
	"bytes"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/taintd/taintd/build/filecap"
	"github.com/taintd/taintd/internal/version"
)

// assemble is the Dockerfile's last stage. A test holds the two together.
func assemble(platform v1.Platform, binary, roots string) (v1.Image, error) {
	archive, err := pack(binary, roots)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65534:65534", Entrypoint: []string{"/taintd"}, Cmd: []string{"run"}, ExposedPorts: map[string]struct{}{"9850/tcp": {}},
			Labels: map[string]string{"org.opencontainers.image.version": version.Number},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// pack writes the capability into the archive, which takes no root as setting it on a file does.
func pack(binary, roots string) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/"} {
		if err := writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}); err != nil {
			return nil, err
		}
	}
	for _, file := range []struct {
		source string
		header tar.Header
	}{
		{roots, tar.Header{Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644}},
		{binary, tar.Header{Name: "taintd", Mode: 0o755, PAXRecords: map[string]string{"SCHILY.xattr." + filecap.Attribute: string(filecap.Value())}}},
	} {
		content, err := os.ReadFile(file.source)
		if err != nil {
			return nil, err
		}
		file.header.Size = int64(len(content))
		if err := writer.WriteHeader(&file.header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(content); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return archive.Bytes(), err
}
