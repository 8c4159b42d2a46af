// A library with functions and schemas that are named as PyTorch's are. Python calls it.
#include <cuda_runtime_api.h>

#include "tests/programs/scenario.hpp"

// PyTorch has them with and without the namespace.
extern const char* const schemas[] = {
    "aten::add.Tensor(Tensor self, Tensor other) -> Tensor",
    "add_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)",
    "mean.dim(Tensor self, int[1]? dim) -> Tensor",
    "max_pool2d(Tensor self, int[2] kernel_size) -> Tensor",
    "quantized::max.pool2d(Tensor qx) -> Tensor",
    "scatter.reduce(Tensor self, int dim) -> Tensor",
    "scatter_reduce.two(Tensor self, int dim) -> Tensor",
};

#define OPERATOR(name)                                                \
  struct name {                                                       \
    static void call(uint64_t ns) { redispatch(ns); }                 \
    static void redispatch(uint64_t ns) { launch(Kernel::spin, ns); } \
  }

// NOLINTBEGIN(readability-identifier-naming)
namespace at::_ops {
OPERATOR(add_Tensor);
OPERATOR(add__Tensor);
OPERATOR(mean_dim);
OPERATOR(max_pool2d);
OPERATOR(scatter_reduce);
OPERATOR(scatter_reduce_two);
OPERATOR(no_schema_Scalar);
OPERATOR(mm);

struct linear {
  static void call(uint64_t ns) { mm::call(ns); }
};
}  // namespace at::_ops
// NOLINTEND(readability-identifier-naming)

namespace torch::autograd::generated {
struct MeanBackward1 {
  static void apply(uint64_t ns) { at::_ops::mm::call(ns); }
};
}  // namespace torch::autograd::generated

// Each runs for a millisecond more than the last.
extern "C" void run_operators() {
  using namespace at::_ops;
  warm_up();
  uint64_t ns = 0;
  for (const auto call : {add_Tensor::call, add__Tensor::call, mean_dim::call, max_pool2d::call,
                          scatter_reduce::call, scatter_reduce_two::call, no_schema_Scalar::call,
                          linear::call, torch::autograd::generated::MeanBackward1::apply}) {
    call(ns += millisecond);
  }
  OK(cudaDeviceSynchronize());
}

extern "C" void run_one_operator() {
  warm_up();
  at::_ops::mean_dim::call(50 * millisecond);
  OK(cudaDeviceSynchronize());
}
