#!/usr/bin/env bash
# Runs the checksum_tree example, whose path is $1, on a tree of small and large files, and compares it to cksum.
set -euo pipefail

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
mkdir -p "$tree/a/deep folder" "$tree/a.b" "$tree/empty"
for size in $(seq 0 7 700); do seq "$size" >"$tree/a/small $size"; done
for size in 200000 300000 400000; do seq "$size" >"$tree/a/deep folder/large-$size"; done
printf '\0\377\r\n' >"$tree/a.b/binary"

expected=$(find "$tree" -type f -print0 | LC_ALL=C sort -z | xargs -0 cksum)
printed=$("$1" "$tree")
diff <(echo "$expected") <(echo "$printed")

status=0
"$1" "$tree/missing" 2>"$tree/error" || status=$?
test "$status" -eq 2
grep -q missing "$tree/error"
