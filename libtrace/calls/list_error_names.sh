#!/bin/sh
# Prints `{code, "name"},` for each error code in the toolkit's driver_types.h or cuda.h.
set -eu
names=$(sed -n -E \
  's/^ *((cudaError|CUDA_ERROR_)[A-Za-z0-9_]+) *= *([0-9]+).*/{\3, "\1"},/p' "$1")
[ -n "$names" ] || { echo "$0: no error codes in $1" >&2; exit 1; }
printf '%s\n' "$names"
