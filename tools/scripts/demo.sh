#!/usr/bin/env bash
# demo.sh live: traces both scenarios on the GPU. demo.sh saved: reports on runs from a real GPU.
set -euo pipefail

cutrace=build-demo/cutrace

heading() { printf '\n== %s\n' "$1"; }

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

slow_free="A C++ program fills managed memory and frees it. Why is cudaFree slow?"
control="The same program, with a sync before each free. Now the frees are fast."
idle="Do unused managed allocations slow down launches, as is reported for Jetson Orin?"

live() {
  local programs=build-demo/workloads captures=build-demo/captures
  rm -rf $captures
  heading "1. $slow_free"
  show $cutrace run -o $captures/slow_free -- $programs/slow_free
  heading "The report on that run adds the source lines."
  show $cutrace report $captures/slow_free --table findings
  heading "$control"
  show $cutrace run -o $captures/control -- $programs/slow_free --variant sync-first
  heading "2. $idle"
  show $cutrace run -o $captures/idle --summary 0 -- $programs/idle_managed
  show $cutrace report $captures/idle --table live-count
  heading "Next, trace your own program: $cutrace run -- ./app"
}

saved() {
  local captures=tests/captures/v2
  local resnet=$captures/budget/resnet_slow_loader.cutrace.gz
  echo
  echo "CUDA finds no GPU here, so nothing is traced. These reports are on SAVED RUNS from real GPUs."

  heading "1. Why does the GPU stand idle while PyTorch trains ResNet-50?"
  show $cutrace report $resnet | sed '/^ *spent on/,$d'
  echo "(Tables follow in the whole report.) The finding's line is in the data loader:"
  echo
  # Numbered as it was when the run was saved.
  sed -n '/def __getitem__/,/return/ { s/  #.*//; p; }' tests/system/budget_programs.py |
    nl -b a -v 125 -w 4 -s '  '

  heading "2. $slow_free"
  show $cutrace report $captures/slow_free.cutrace | sed '/^ *spent on/,$d'
  show $cutrace report $captures/slow_free.cutrace --call cudaFree
  heading "$control"
  show $cutrace report $captures/slow_free_sync_first.cutrace --call cudaFree

  heading "3. $idle"
  show $cutrace report $captures/idle_managed.cutrace --table live-count
  heading "Next, open the PyTorch run in a browser:"
  echo "   $cutrace report $resnet -o report.html"
}

case ${1:-} in
  live | saved) "$1" ;;
  *) echo "Usage: $0 live|saved" >&2 && exit 2 ;;
esac
