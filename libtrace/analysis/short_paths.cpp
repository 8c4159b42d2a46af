#include "analysis/short_paths.hpp"

#include <algorithm>

#include "model/python_owner.hpp"

namespace cutrace {
namespace {

constexpr size_t brief_path_bytes = 34;  // with a line's number, that is 40 columns
constexpr size_t max_part_bytes = 128;
constexpr size_t max_path_parts = 16;
constexpr size_t max_short_path_bytes = 256;

}  // namespace

ShortPaths::ShortPaths(const std::set<std::string_view>& files) {
  for (const std::string_view file : files) files_.insert(parts_of(file));
}

// One file can be spelt in many ways, as "build/../src/a.h" and "src/a.h". Of a package's file,
// only the path within the package counts, and the package comes before the rest.
ShortPaths::Parts ShortPaths::parts_of(std::string_view file) {
  const std::string_view packaged = path_in_package(file);
  std::string_view rest = packaged.empty() ? file : packaged;
  Parts parts;
  for (size_t ups = 0; !rest.empty() && parts.size() < max_path_parts;) {
    const size_t slash = rest.rfind('/');
    const std::string_view part = rest.substr(slash + 1);
    rest = rest.substr(0, slash == rest.npos ? 0 : slash);
    if (part.empty() || part == ".") continue;
    if (part == "..") {
      ++ups;
    } else if (ups > 0) {
      --ups;
    } else {
      parts.emplace_back(part.substr(0, max_part_bytes));
    }
  }
  if (!packaged.empty()) parts.insert(parts.begin(), parts.empty() ? "" : parts.back() + '/');
  return parts;
}

// The files that have most in common with it are next to it in the set. A path that ends another,
// as a relative one does, is taken for the same file.
size_t ShortPaths::telling_parts(const Parts& parts) const {
  constexpr size_t most_spellings = 8;
  size_t needed = 1;
  const auto compare_with = [&](auto other, auto end) {
    for (size_t tries = 0; other != end && tries < most_spellings; ++other, ++tries) {
      const auto [mine, theirs] = std::ranges::mismatch(parts, *other);
      if (mine == parts.end() || theirs == other->end()) continue;
      needed = std::max(needed, static_cast<size_t>(mine - parts.begin()) + 1);
      return;
    }
  };
  const auto place = files_.lower_bound(parts);
  compare_with(place, files_.end());
  compare_with(std::make_reverse_iterator(place), files_.rend());
  return needed;
}

std::string ShortPaths::of(std::string_view file) const {
  Parts parts = parts_of(file);
  const bool is_packaged = !path_in_package(file).empty();
  size_t needed = telling_parts(parts);
  if (is_packaged) {
    parts.erase(parts.begin());
    needed = std::max<size_t>(needed - 1, 1);
  }
  if (parts.empty()) return std::string(file.substr(0, max_part_bytes));
  if (!is_packaged && parts.front() == "__init__.py") needed = std::max<size_t>(needed, 2);
  const auto spelt = [&](size_t count) {
    std::string path(parts.front());
    size_t used = 1;
    for (; used < std::min(count, parts.size()) && path.size() < max_short_path_bytes; ++used) {
      path.insert(0, parts[used] + '/');
    }
    if (!is_packaged || used == parts.size()) return path;
    return parts.back() + (used + 1 < parts.size() ? "/.../" : "/") + path;
  };
  for (size_t count = parts.size(); is_packaged && count > needed; --count) {
    if (std::string path = spelt(count); path.size() <= brief_path_bytes) return path;
  }
  return spelt(needed);
}

}  // namespace cutrace
