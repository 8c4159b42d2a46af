// Calls to the parts of CUPTI that use the GPU's counters. They are looked up only when needed.
#pragma once

#include "cupti/api.hpp"

namespace cutrace {

class CounterCalls {
 public:
  explicit CounterCalls(const CuptiApi& api) : api_(api) {}

  // These throw CuptiUnavailable if this CUPTI lacks the function.
  void* address_of(const char* function) const;
  template <typename Parameters>
  CUptiResult try_call(const char* function, Parameters& parameters) const {
    return reinterpret_cast<CUptiResult (*)(Parameters*)>(address_of(function))(&parameters);
  }

  // This also throws if it fails.
  template <typename Parameters>
  Parameters call(const char* function, Parameters parameters) const {
    if (const CUptiResult result = try_call(function, parameters); result != CUPTI_SUCCESS) {
      fail(function, result);
    }
    return parameters;
  }

 protected:
  const CuptiApi& api_;

 private:
  [[noreturn]] void fail(const char* function, CUptiResult result) const;
};

}  // namespace cutrace
