// PyTorch's operators, from the names of its functions.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace cutrace {

// "mean_dim" for at::_ops::mean_dim::call or ::redispatch, and "" for any other function.
std::string_view operator_symbol(std::string_view function);

// A symbol joins an operator's name and its overload's with the underscore that names have too:
// mean_dim is aten::mean, but max_pool2d is aten::max_pool2d. The library's schemas tell which.
class OperatorNames {
 public:
  // Finds each schema, such as "mean.dim(Tensor self) -> Tensor", in a library's read-only data.
  void add_schemas(std::string_view data);

  // As torch.profiler has it. With no schema, only an overload with a capital letter is dropped.
  std::string name_of(std::string_view symbol) const;

 private:
  std::map<std::string, size_t, std::less<>> name_lengths_;  // by symbol
};

}  // namespace cutrace
