#!/usr/bin/env bash
# Runs the tests of build/, and counts single tests rather than the programs that hold them.
set -uo pipefail
log=build/meson-logs/testlog.junit.xml
rm -f "$log"
meson test -C build --no-rebuild --print-errorlogs "$@"
status=$?
count() { grep -oE "<($1)[ />]" "$log" | wc -l; }
if [ -e "$log" ]; then
  failed=$(count 'failure|error') skipped=$(count skipped)
  echo "$(($(count testcase) - failed - skipped)) passed, $failed failed, $skipped skipped"
fi
exit "$status"
