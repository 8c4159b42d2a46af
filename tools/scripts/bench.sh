#!/usr/bin/env bash
# The benchmarks that need no GPU, then those that do. With arguments, only the latter.
set -euo pipefail

if [ "$#" = 0 ] && [ -x build/bench/recorder_bench ]; then
  build/bench/recorder_bench
elif [ "$#" = 0 ]; then
  echo "Google Benchmark is not installed, so the recorder's benchmarks are left out."
fi

script=bench/bench.py
[[ " $* " != *" --case"[\ =]"findings "* ]] || script=bench/findings/findings_bench.py

if [[ $* == *-h* || $* == *--score* || $(build/cutrace doctor) == *$'\nGPU 0 '* ]]; then
  exec python3 -B $script "$@"
fi
echo "There is no usable GPU here (build/cutrace doctor says why), so its benchmarks are left out."
[ "$#" = 0 ]
