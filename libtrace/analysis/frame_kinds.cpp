#include "analysis/frame_kinds.hpp"

#include <algorithm>

#include "support/dynamic_linker.hpp"

namespace cutrace {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return text.find(part) != text.npos; });
}

// "fill" for "void ns::fill<float>(float*)".
std::string_view bare_name(std::string_view function) {
  size_t begin = 0;
  for (size_t at = 0; at < function.size(); ++at) {
    if (function.substr(at).starts_with("(anonymous namespace)")) {
      at = function.find(')', at);
    } else if (function[at] == '<' || function[at] == '(') {
      return function.substr(begin, at - begin);
    } else if (function[at] == ':' || function[at] == ' ') {
      begin = at + 1;
    }
  }
  return function.substr(begin);
}

}  // namespace

bool is_nvidia_library(std::string_view path) {
  return starts_with_any(
      file_name(path), {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
                        "libcusparse", "libcutensor", "libcufile", "libcudss", "libnccl", "libnpp",
                        "libnvjpeg", "libnvinfer", "libnvshmem"});
}

bool is_system_library(std::string_view path) {
  return starts_with_any(file_name(path), {"libc.so", "libc-2.", "libm.so", "libm-2.", "libmvec",
                                           "libpthread", "librt.so", "libdl.so", "libstdc++",
                                           "libc++", "libgcc_s", "ld-linux", "linux-vdso"});
}

bool has_operators(std::string_view path) { return file_name(path).starts_with("libtorch_cpu"); }

bool has_tensor_cache(std::string_view path) { return file_name(path).starts_with("libc10_cuda"); }

bool is_pytorchs(std::string_view path) {
  return starts_with_any(file_name(path), {"libc10", "libtorch"});
}

// The C library's headers inline a checked memcpy, and the compiler's its intrinsics.
bool is_systems_own(const Frame& frame) {
  return is_system_library(frame.module) || frame.file.ends_with("intrin.h") ||
         (has_any(frame.file, {"/include/"}) && has_any(frame.file, {"/bits/"}));
}

bool is_stub(const Frame& frame) { return has_any(frame.function, {"__device_stub_"}); }

bool is_stub_of(std::string_view stub, const Frame& frame) {
  const std::string_view bare = bare_name(frame.function);
  return !bare.empty() && has_any(stub, {std::to_string(bare.size()).append(bare),
                                         std::string("stub_").append(bare).append("<")});
}

// The static runtime has symbols but no lines. Its public functions are C functions.
bool is_cudas_own(const Frame& frame) {
  const std::string_view name = frame.function;
  if (is_stub(frame) || is_nvidia_library(frame.module) ||
      starts_with_any(name, {"libcudart_static_", "__cuda", "cudart::"})) {
    return true;
  }
  if (frame.file.empty()) {
    const std::string_view bare = bare_name(name);
    return (bare.starts_with("cuda") && bare.size() > 4 && bare[4] >= 'A' && bare[4] <= 'Z' &&
            (bare == name || name.starts_with("cudaError "))) ||
           starts_with_any(name.starts_with("void ") ? name.substr(5) : name,
                           {"thrust::", "cub::"});
  }
  return has_any(frame.file,
                 {"/cuda_runtime.h", "/cuda_runtime_api.h", "/include/crt/", "/cccl/",
                  "/include/thrust/", "/include/cub/", "/include/cuda/", "/include/c++/"});
}

std::string_view backward_function(std::string_view function) {
  // Autograd's generated functions, and those that PyTorch writes by hand for common cases.
  for (const std::string_view scope : {"torch::autograd::generated::", "torch::autograd::"}) {
    if (!function.starts_with(scope)) continue;
    const std::string_view rest = function.substr(scope.size());
    const std::string_view name = rest.substr(0, rest.find_first_of(":<( "));
    const bool is_node = scope.ends_with("generated::") || name == "AccumulateGrad" ||
                         name == "CopyBackwards" || name == "CopySlices";
    const std::string_view member = rest.substr(name.size());
    return is_node && (member == "::apply" || member.starts_with("::apply(")) ? name : "";
  }
  return {};
}

}  // namespace cutrace
