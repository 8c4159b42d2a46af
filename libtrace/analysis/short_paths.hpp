#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace cutrace {

// As much of each source file's path as tells it from the others.
class ShortPaths {
 public:
  explicit ShortPaths(const std::set<std::string_view>& files);

  // "train.py", or "data/utils.py" if another file has that name. A file of a Python package
  // starts with the package: "transformers/generation/utils.py", "transformers/.../modeling_t5.py".
  std::string of(std::string_view file) const;

 private:
  using Parts = std::vector<std::string>;  // the file's name, and then its folders outwards

  static Parts parts_of(std::string_view file);
  size_t telling_parts(const Parts& parts) const;

  std::set<Parts> files_;
};

}  // namespace cutrace
