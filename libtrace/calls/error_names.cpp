#include "calls/error_names.hpp"

#include <span>

namespace cutrace {
namespace {

struct NamedCode {
  int code;
  const char* name;
};

constexpr NamedCode runtime_errors[] = {
#include "calls/runtime_errors.inc"
};

constexpr NamedCode driver_errors[] = {
#include "calls/driver_errors.inc"
};

}  // namespace

std::string error_name(Api api, int code) {
  using Table = std::span<const NamedCode>;
  for (const NamedCode& known :
       api == Api::runtime ? Table(runtime_errors) : Table(driver_errors)) {
    if (known.code == code) return known.name;
  }
  return (api == Api::runtime ? "cudaError " : "CUDA_ERROR ") + std::to_string(code);
}

}  // namespace cutrace
