#!/bin/sh
# Builds dist/release: dist.sh NFPM VERSION. It needs dist/taintd for the completions.
set -eu
nfpm=$1 version=$2 root=$PWD out=$PWD/dist/release

# A package's version starts with a digit and has no hyphen. An untagged build
# sorts before every release.
case $version in
v[0-9]*.* | [0-9]*.*) PACKAGE_VERSION=${version#v} ;;
*) PACKAGE_VERSION=0.0.0~$version ;;
esac
PACKAGE_VERSION=$(echo "$PACKAGE_VERSION" | tr - +)
export PACKAGE_VERSION ARCH

rm -rf "$out"
for ARCH in amd64 arm64; do
	name=taintd_${version}_linux_$ARCH
	stage=$out/$name
	mkdir -p "$stage/completions"
	GOOS=linux GOARCH=$ARCH go build -ldflags "-s -w -X main.stamp=$version" -o "$stage/taintd" ./cmd/agent
	ln -s taintd "$stage/kubectl-taintd"
	for shell in bash fish zsh; do
		dist/taintd completion $shell >"$stage/completions/taintd.$shell"
	done
	cp -r LICENSE README.md deploy/systemd "$stage"

	tar -C "$out" --owner 0 --group 0 -czf "$stage.tar.gz" "$name"
	for format in deb rpm; do
		(cd "$stage" && "$nfpm" package --config "$root/build/nfpm.yaml" --packager $format --target "$out")
	done
	rm -r "$stage"
done
cd "$out"
sha256sum taintd* >SHA256SUMS
