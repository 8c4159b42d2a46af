// Which parts of a long name to keep. Nothing here recurses, since a traced program's threads run
// it, and their stacks may be small.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace cutrace {

// Stands for each stretch that is left out.
inline constexpr std::string_view ellipsis = "...";

// Bytes of a name.
struct Stretch {
  size_t begin = 0, end = 0;
};

// What tells a name from another: the few letters that the other lacks, and the word they are in.
struct Difference {
  Stretch letters, word;
};

// Without the leading "void " and any "(anonymous namespace)::".
std::string without_filler(std::string name);

Difference difference_from(std::string_view name, std::string_view other);

// At most `width` columns of a printable name, unless the letters of `differences` need more.
std::string abridge(std::string_view name, size_t width,
                    std::span<const Difference> differences = {});

}  // namespace cutrace
