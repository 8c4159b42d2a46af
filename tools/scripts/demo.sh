#!/usr/bin/env bash
# Traces both scenarios, or, with no GPU, reports on recordings of them.
set -euo pipefail

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

if [[ $(build/cutrace doctor) == *$'\nGPU 0 '* ]]; then
  rm -rf build/demo
  show build/cutrace run -o build/demo/slow_free -- build/workloads/slow_free
  show build/cutrace run -o build/demo/control -- build/workloads/slow_free --variant sync-first
  show build/cutrace run -o build/demo/idle --summary 0 -- build/workloads/idle_managed
  show build/cutrace report build/demo/idle --table memory --table live-count
else
  recordings=tests/captures/v1
  printf '\n%s\n' "There is no usable GPU here (build/cutrace doctor says why), so nothing is traced."
  echo "These are reports on RECORDINGS that were made on a real GPU, which each one names."
  printf '\n%s\n' "Recording 1: a slow cudaFree."
  show build/cutrace report $recordings/slow_free.cutrace --table findings --table calls --call cudaFree
  printf '\n%s\n' "Recording 2: its control, which waits for the kernel first."
  show build/cutrace report $recordings/slow_free_sync_first.cutrace --table findings --call cudaFree
  printf '\n%s\n' "Recording 3: launches beside idle managed allocations."
  show build/cutrace report $recordings/idle_managed.cutrace --table memory --table live-count
fi
