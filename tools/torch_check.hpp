#pragma once

#include <optional>
#include <string>

namespace cutrace {

struct TorchCheck {
  std::string folder;
  bool is_known = false;  // so its tensors are followed
};

// Of the PyTorch that the first python3 on the path would import, if any. It is not imported.
std::optional<TorchCheck> check_torch();

}  // namespace cutrace
