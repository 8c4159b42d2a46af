#!/bin/sh
# Prints the C++ source of embedded(), with the text of each file that is named.
set -eu
echo '#include "tools/common/embedded.hpp"'
echo 'std::string_view cutrace::embedded(std::string_view name) {'
for file; do
  printf '  if (name == "%s") return R"embedded(' "${file##*/}"
  cat "$file"
  echo ')embedded";'
done
echo '  return {};'
echo '}'
