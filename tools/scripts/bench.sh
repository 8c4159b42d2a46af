#!/usr/bin/env bash
# The benchmarks that need no GPU, then those that do. With arguments, only the latter.
set -euo pipefail

if [ "$#" = 0 ] && [ -x build/bench/recorder_bench ]; then
  build/bench/recorder_bench
elif [ "$#" = 0 ]; then
  echo "Google Benchmark is not installed, so the recorder's benchmarks are left out."
fi

if [[ $* == *-h* || $(build/cutrace doctor) == *$'\nGPU 0 '* ]]; then
  exec python3 -B bench/bench.py "$@"
fi
echo "There is no usable GPU here (build/cutrace doctor says why), so its benchmarks are left out."
[ "$#" = 0 ]
