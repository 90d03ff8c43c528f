name: taintd
arch: ${ARCH}
version: ${VERSION}
version_schema: none
maintainer: The taintd authors
description: Keeps a Kubernetes node's taints true to the state of its host
homepage: https://github.com/taintd/taintd
license: Apache-2.0
section: admin
# No unit is enabled or started: installing must never taint or reboot a node.
contents:
  - {src: taintd, dst: /usr/bin/taintd, file_info: {mode: 0755}}
  - {src: taintd, dst: /usr/bin/kubectl-taintd, type: symlink}
  - {src: taintd, dst: /usr/bin/kubectl_complete-taintd, type: symlink}
  - {src: systemd/*.target, dst: /usr/lib/systemd/system/}
  - {src: systemd/*.service, dst: /usr/lib/systemd/system/}
  - {src: systemd/*.timer, dst: /usr/lib/systemd/system/}
  - {src: systemd/node.env, dst: /etc/taintd/node.env, type: config|noreplace}
  - {src: completions/taintd.bash, dst: /usr/share/bash-completion/completions/taintd}
  - {src: completions/taintd.fish, dst: /usr/share/fish/vendor_completions.d/taintd.fish}
  - {src: completions/taintd.zsh, dst: /usr/share/zsh/vendor-completions/_taintd, packager: deb}
  - {src: completions/taintd.zsh, dst: /usr/share/zsh/site-functions/_taintd, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/taintd/copyright}
