#!/bin/sh
# as-root.sh COMMAND...   runs one command as root, through sudo if need be.
# as-root.sh --why TEXT   says why root is needed, and fails if it cannot be had.
set -eu

if [ "$1" = --why ]; then
	[ "$(id -u)" != 0 ] || exit 0
	echo "$2, which needs root. Only that step runs under sudo." >&2
	if command -v sudo >/dev/null && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }; then
		exit 0
	fi
	echo "Root is not available." >&2
	exit 1
fi

[ "$(id -u)" = 0 ] || exec sudo env CI="${CI:-}" "$@"
exec "$@"
