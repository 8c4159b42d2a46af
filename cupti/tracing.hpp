#pragma once

#include <atomic>

#include "record/data_source.hpp"

namespace cutrace {

class CuptiSession;

// Every call, and each kernel, copy and page fault, through CUPTI. This header needs none of its.
//
// If CUPTI fails or leaks, it stops by itself: an attach then ends, and a run goes on in `light`.
// After an attach it collects for up to 3 s more, and ends CUPTI at the first call where that is
// safe. At exit, it gives up after 0.35 s if another thread is inside a call, since CUPTI's flush
// waits for a cudaFree.
class CuptiTracing final : public DataSource {
 public:
  std::string start(const SourceSetup& setup) override;
  void stop(StopReason reason, std::string_view explanation) override;
  Presence presence() override;

 private:
  std::atomic<CuptiSession*> latest_{nullptr};  // never destroyed
};

inline constinit CuptiTracing tracing_source;

}  // namespace cutrace
