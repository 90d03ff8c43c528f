#!/bin/sh
# Builds dist/release: dist.sh NFPM SYFT. It needs dist/taintd for the version and the completions.
set -eu
nfpm=$1 syft=$2 root=$PWD out=$PWD/dist/release
VERSION=$(dist/taintd version | cut -d ' ' -f 2)
export VERSION ARCH

rm -rf "$out"
for os in linux darwin; do
	for ARCH in amd64 arm64; do
		name=taintd_${VERSION}_${os}_$ARCH
		stage=$out/$name
		mkdir -p "$stage/completions"
		GOOS=$os GOARCH=$ARCH build/compile.sh "$stage/taintd"
		ln -s taintd "$stage/kubectl-taintd"
		ln -s taintd "$stage/kubectl_complete-taintd"
		for shell in bash fish zsh; do
			dist/taintd completion $shell >"$stage/completions/taintd.$shell"
		done
		cp LICENSE README.md "$stage"
		SYFT_CHECK_FOR_APP_UPDATE=false "$syft" scan --quiet "file:$stage/taintd" \
			--source-name taintd --source-version "$VERSION" --output "spdx-json=$stage.spdx.json"

		if [ $os = linux ]; then
			cp -r deploy/systemd "$stage"
			for format in deb rpm; do
				(cd "$stage" && "$nfpm" package --config "$root/build/nfpm.yaml" --packager $format --target "$out")
			done
		fi
		tar -C "$out" --owner 0 --group 0 -czf "$stage.tar.gz" "$name"
		# krew unpacks no archive that has a link.
		tar -C "$stage" --owner 0 --group 0 -czf "$out/kubectl-$name.tar.gz" taintd LICENSE
		rm -r "$stage"
	done
done
cd "$out"
"$root/build/krew.sh" "$VERSION" >taintd.yaml
sha256sum taintd* kubectl-* >SHA256SUMS
