#include "cupti/api.hpp"

#include <dlfcn.h>

#include "cupti/locate.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {
namespace {

// Up to CUDA 12 the version is a serial number; from 13 it is the toolkit's, as in 130001.
int major_of(uint32_t version) {
  constexpr uint32_t first_of_cuda_12 = 18;
  if (version >= 10'000) return static_cast<int>(version / 10'000);
  return version >= first_of_cuda_12 ? 12 : 11;
}

}  // namespace

CuptiApi::CuptiApi(const std::string& setting, int driver_version) {
  const CuptiLocation location = locate_cupti(setting, driver_version);
  if (location.path.empty()) throw CuptiUnavailable(location.problem);
  path = location.path;
  const int newest = std::min(driver_version / 1000, newest_cupti_major);
  const std::string fix =
      "; set CUTRACE_CUPTI to the path of a libcupti.so." + std::to_string(newest);

  library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) throw CuptiUnavailable("cannot load CUPTI: " + (dlerror() + fix));
  const auto resolve = [&](auto& function, const char* name) {
    function =
        reinterpret_cast<std::remove_reference_t<decltype(function)>>(find_symbol(library, name));
    if (function == nullptr) throw CuptiUnavailable(path + " has no " + name + fix);
  };
#define CUTRACE_RESOLVE(name) resolve(name, #name);
  CUTRACE_CUPTI_FUNCTIONS(CUTRACE_RESOLVE)
#undef CUTRACE_RESOLVE

  check(cuptiGetVersion(&version), "give its version");
  const int major = major_of(version);
  if (major < oldest_cupti_major) throw CuptiUnavailable(path + " is too old" + fix);
  if (major > newest) {
    throw CuptiUnavailable(path + " is too new for " +
                           (major > newest_cupti_major ? "this cutrace" : "the driver") + fix);
  }
}

std::string CuptiApi::name_of(CUptiResult result) const {
  const char* name = nullptr;
  cuptiGetResultString(result, &name);
  return name != nullptr ? name : "error " + std::to_string(result);
}

void CuptiApi::check(CUptiResult result, const char* step) const {
  if (result == CUPTI_SUCCESS) return;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw CuptiUnavailable("another profiler or debugger has CUPTI; run without it for GPU times");
  }
  const bool privileges = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
  throw CuptiUnavailable(std::string("CUPTI refused to ") + step + " (" + name_of(result) + "); " +
                         (privileges
                              ? "run as root, or ask for GPU profiling to be allowed for users"
                              : "set CUTRACE_CUPTI to the libcupti of the driver's CUDA version"));
}

}  // namespace cutrace
