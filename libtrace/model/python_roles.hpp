// Python functions that say what their thread is doing.
#pragma once

#include <cstdint>
#include <string_view>

namespace cutrace {

enum class PythonRole : uint8_t { none, compiler, import, finalizer, backward };

inline PythonRole python_role(std::string_view file, std::string_view function) {
  // By function, since the same files have wrappers that compiled code runs under.
  constexpr struct {
    std::string_view file, function;
  } compilers[] = {
      {"/triton/compiler/compiler.py", "compile"},
      {"/triton/runtime/build.py", "_build"},
      {"/torch/_dynamo/convert_frame.py", "_compile"},
      {"/torch/_inductor/compile_fx.py", "compile_fx"},
      {"/torch/_inductor/compile_fx.py", "compile_fx_inner"},
      {"/torch/_inductor/compile_fx.py", "compile_fx_backward"},
      {"/jax/_src/compiler.py", "compile_or_get_cached"},
      {"/jax/_src/compiler.py", "backend_compile"},
      {"/jax/_src/compiler.py", "backend_compile_and_load"},
      {"/cupy/cuda/compiler.py", "_compile_module_with_cache"},
      {"/cupy/cuda/compiler.py", "compile_using_nvrtc"},
      {"/numba/core/dispatcher.py", "_compile_for_args"},
      {"/numba/core/compiler.py", "compile_extra"},
      {"/numba/cuda/dispatcher.py", "_compile_for_args"},
      {"/numba/cuda/compiler.py", "compile_cuda"},
  };
  for (const auto& entry : compilers) {
    if (function == entry.function && file.ends_with(entry.file)) return PythonRole::compiler;
  }
  if ((function == "backward" || function == "grad") &&
      file.ends_with("/torch/autograd/__init__.py")) {
    return PythonRole::backward;
  }
  if (function == "_engine_run_backward" && file.ends_with("/torch/autograd/graph.py")) {
    return PythonRole::backward;
  }
  if (file.starts_with("<frozen importlib._bootstrap")) return PythonRole::import;
  return function == "__del__" ? PythonRole::finalizer : PythonRole::none;
}

}  // namespace cutrace
