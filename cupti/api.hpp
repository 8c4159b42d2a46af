#pragma once

#include <cupti.h>

#include <stdexcept>
#include <string>

namespace cutrace {

// Well past the highest id of CUDA 13, to leave room for newer releases.
inline constexpr CUpti_CallbackId max_callback_id = 1500;

// CUPTI cannot be used. The message gives the cause and the fix.
class CuptiUnavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// clang-format off
#define CUTRACE_CUPTI_FUNCTIONS(X)                                                      \
  X(cuptiGetVersion) X(cuptiGetResultString) X(cuptiGetTimestamp) X(cuptiGetStreamIdEx) \
  X(cuptiSubscribe) X(cuptiUnsubscribe) X(cuptiEnableCallback) X(cuptiGetCallbackName)  \
  X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable) X(cuptiActivityDisable)      \
  X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords) \
  X(cuptiActivityConfigureUnifiedMemoryCounter) X(cuptiFinalize)                      \
  X(cuptiActivityGetAttribute) X(cuptiActivitySetAttribute)
// clang-format on

// CUPTI's functions. It is never linked, and never unloaded: some versions crash in dlclose.
struct CuptiApi {
  // Throws CuptiUnavailable. Call it only when a driver is loaded.
  CuptiApi(const std::string& setting, int driver_version);

  // Throws CuptiUnavailable, naming `step`, unless `result` is success.
  void check(CUptiResult result, const char* step) const;
  std::string name_of(CUptiResult result) const;

#define CUTRACE_DECLARE(name) decltype(&::name) name = nullptr;
  CUTRACE_CUPTI_FUNCTIONS(CUTRACE_DECLARE)
#undef CUTRACE_DECLARE

  void* library = nullptr;
  std::string path;
  uint32_t version = 0;
};

}  // namespace cutrace
