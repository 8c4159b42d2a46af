#!/bin/sh
# Prints `{id, "name"},` for each callback in one of CUPTI's *_cbid.h headers.
set -eu
sed -n -E 's/^ *CUPTI_[A-Z]+_TRACE_CBID_(_*cu[A-Za-z0-9_]+) *= *([0-9]+).*/{\2, "\1"},/p' "$1"
