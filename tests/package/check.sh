#!/usr/bin/env bash
# Builds and runs a host project outside the checkout, in each way that a host can get Drover.
# Usage: check.sh PREFIX, where Drover is installed. FetchContent gets the last commit, not the working tree.
set -euo pipefail
prefix=$1
source=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$source/tests/package" "$scratch/host"

# As on a machine that has none of the libraries of the command.
bare=()
for package in fmt ZLIB SQLite3 PkgConfig TBB CLI11 mimalloc nlohmann_json GTest; do
  bare+=("-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON")
done

configure() {
  cmake -S "$scratch/host" -B "$scratch/$1" -G Ninja --no-warn-unused-cli -DCMAKE_UNITY_BUILD=ON \
    -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 -DCMAKE_PREFIX_PATH="$prefix" -DDROVER_SOURCE="$source" -DWAY="$1" "${@:2}"
}

check() {
  { configure "$@" && cmake --build "$scratch/$1"; } >"$scratch/$1.log" 2>&1 || { cat "$scratch/$1.log" && return 1; }
  "$scratch/$1/host"
  local plugin=$scratch/$1/libplugin.so
  if readelf --dynamic "$plugin" | grep NEEDED | grep -Ev 'lib(stdc\+\+|m|gcc_s|c)\.so|ld-linux' ||
    nm --dynamic --defined-only "$plugin" | grep -E ' (malloc|free|_Zn[wa]m|_Zd[la]Pvm?)$'; then
    echo "$1: drover::drover brought the host a library or an allocator" >&2
    return 1
  fi
  echo "$1: passed"
}

check add_subdirectory "${bare[@]}" &
in_background=$!
check FetchContent "${bare[@]}" -DDROVER_COMMIT="$(git -C "$source" rev-parse HEAD)"
wait "$in_background"
check installed_bare "${bare[@]}"
check installed
"$scratch/installed/batch_host"
(cd "$scratch" && "$prefix/bin/drover" run -j 2 --dir run --tasks 4 -- true 2>/dev/null)

if configure missing_part "${bare[@]}" -DCOMPONENTS=batch >"$scratch/missing.log" 2>&1 ||
  ! grep -q 'drover::batch needs' "$scratch/missing.log"; then
  echo "a required component whose libraries are missing was not refused by name" >&2
  exit 1
fi
