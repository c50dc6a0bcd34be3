#!/usr/bin/env bash
# Usage: image/rootfs.sh BINARY DIRECTORY
# Fills DIRECTORY with all that the image holds: mkhub, the libraries it loads, and this system's CA roots.
set -euo pipefail
umask 022

fail() { echo "error: $*" >&2; exit 1; }
(($# == 2)) || fail "usage: $0 BINARY DIRECTORY"
binary=$1 root=$2

[[ $(uname -s) == Linux ]] || fail "a Linux binary is needed; elsewhere, run \`docker build .\`"
[[ $("$binary" --version) == mkhub* ]] || fail "$binary is not an mkhub that runs on this system"
install -D -m 755 "$binary" "$root/usr/local/bin/mkhub"

# ldd fails on a static binary, which needs none of this.
if libraries=$(ldd "$binary" 2>/dev/null); then
  while read -r library; do
    install -D -m 755 "$library" "$root$library"
    # Before 2.34, glibc loads its name resolvers only at run time.
    [[ $library == */libc.so.6 ]] || continue
    for resolver in "${library%/*}"/{libnss_dns,libnss_files,libresolv}.so.2; do
      [[ ! -e $resolver ]] || install -m 755 "$resolver" "$root$resolver"
    done
  done < <(grep -o '/[^ ]*' <<<"$libraries")
fi

# For workers whose kubeconfig names no authority, because their certificate is a public one.
roots=${CA_ROOTS:-/etc/ssl/certs/ca-certificates.crt}
[[ -n ${CA_ROOTS:-} || -e $roots ]] || roots=/etc/pki/tls/certs/ca-bundle.crt
grep -qs 'BEGIN CERTIFICATE' "$roots" || fail "$roots holds no CA roots; set CA_ROOTS to a PEM bundle"
install -D -m 644 "$roots" "$root/etc/ssl/certs/ca-certificates.crt"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
