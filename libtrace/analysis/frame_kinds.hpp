// Whose code a native frame is, as far as its names tell.
#pragma once

#include "analysis/locator.hpp"

namespace cutrace {

// Each takes a module's path.
bool is_nvidia_library(std::string_view path);
bool is_system_library(std::string_view path);  // the C and C++ libraries
bool has_operators(std::string_view path);      // PyTorch's, and autograd's functions
bool has_tensor_cache(std::string_view path);   // PyTorch's allocator
bool is_pytorchs(std::string_view path);

bool is_cudas_own(const Frame& frame);
bool is_systems_own(const Frame& frame);

// nvcc gives each kernel a host function of the same name, which calls a stub.
bool is_stub(const Frame& frame);
bool is_stub_of(std::string_view stub, const Frame& frame);

// "MmBackward0" if this function runs that step of a backward pass, or else "".
std::string_view backward_function(std::string_view function);

}  // namespace cutrace
