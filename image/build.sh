#!/usr/bin/env bash
# Usage: image/build.sh [IMAGE [BINARY]]
# Builds the image for this machine's architecture and pulls nothing. Without BINARY, it compiles one.
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
binary=${2:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [[ -z $binary ]]; then
  # `cargo install` says where the binary goes, wherever the target directory is.
  cargo install --locked --no-default-features --path "$repository" --root "$work/cargo"
  binary=$work/cargo/bin/mkhub
fi
binary=$(realpath "$binary")
"$repository/image/rootfs.sh" "$binary" "$work/context/rootfs"
version=$("$binary" --version)
image=${1:-mkhub:${version#mkhub }}
docker build --quiet --target prebuilt --file "$repository/Dockerfile" --tag "$image" "$work/context" >/dev/null
echo "Built $image"
