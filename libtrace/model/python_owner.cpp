#include "model/python_owner.hpp"

#include <algorithm>

namespace cutrace {
namespace {

std::string_view installed_path(std::string_view file) {
  for (const std::string_view folder : {"site-packages/", "dist-packages/"}) {
    if (const size_t at = file.rfind(folder); at != file.npos) {
      return file.substr(at + folder.size());
    }
  }
  return {};
}

std::string_view standard_path(std::string_view file) {
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    if (const size_t at = file.find(folder); at != file.npos) {
      return file.substr(file.find('/', at + folder.size()) + 1);
    }
  }
  return {};
}

}  // namespace

std::string_view path_in_package(std::string_view file) {
  const std::string_view installed = installed_path(file);
  return installed.empty() ? standard_path(file) : installed;
}

PythonOwner python_owner(std::string_view file) {
  constexpr std::string_view frameworks[] = {"torch",  "cupy",   "cupyx",    "jax",
                                             "jaxlib", "numba",  "triton",   "tensorflow",
                                             "cuda",   "pycuda", "ipykernel"};
  const std::string_view installed = installed_path(file);
  if (installed.empty()) {
    const bool is_generated =
        file.starts_with("<eval_with_key>") || file.find("/torchinductor_") != file.npos;
    const bool is_standard = file.starts_with("<frozen") || !standard_path(file).empty();
    return is_generated || is_standard ? PythonOwner::framework : PythonOwner::program;
  }
  const std::string_view package = installed.substr(0, installed.find('/'));
  return std::count(std::begin(frameworks), std::end(frameworks), package) > 0
             ? PythonOwner::framework
             : PythonOwner::package;
}

}  // namespace cutrace
