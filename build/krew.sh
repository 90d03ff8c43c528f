#!/bin/sh
# Prints the krew manifest for the archives in the working folder: krew.sh VERSION.
set -eu
version=$1 project=https://github.com/taintd/taintd

cat <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: taintd
spec:
  version: v$version
  homepage: $project
  shortDescription: Drain, reboot and inspect nodes through taintd
  description: |
    The operator's commands of taintd, an agent that keeps work off nodes that are
    broken or being patched. Most of them need that agent on the cluster.
  platforms:
END
for os in linux darwin; do
	for arch in amd64 arm64; do
		name=kubectl-taintd_${version}_${os}_$arch
		sum=$(sha256sum "$name.tar.gz")
		cat <<END
    - selector: {matchLabels: {os: $os, arch: $arch}}
      uri: $project/releases/download/v$version/$name.tar.gz
      sha256: ${sum%% *}
      bin: taintd
END
	done
done
