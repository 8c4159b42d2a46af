#include "model/python_owner.hpp"

#include <algorithm>

namespace cutrace {

PythonOwner python_owner(std::string_view file) {
  constexpr std::string_view packages = "-packages/";
  constexpr std::string_view frameworks[] = {"torch", "cupy",   "cupyx",      "jax",  "jaxlib",
                                             "numba", "triton", "tensorflow", "cuda", "pycuda"};
  const size_t at = file.find(packages);
  if (at == std::string_view::npos) {
    const bool standard = file.starts_with("<frozen") || file.find("/lib/python3") != file.npos ||
                          file.find("/lib64/python3") != file.npos;
    return standard ? PythonOwner::framework : PythonOwner::program;
  }
  file.remove_prefix(at + packages.size());
  const std::string_view package = file.substr(0, file.find('/'));
  return std::count(std::begin(frameworks), std::end(frameworks), package) > 0
             ? PythonOwner::framework
             : PythonOwner::package;
}

}  // namespace cutrace
