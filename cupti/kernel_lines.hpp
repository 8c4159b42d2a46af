// The source behind `cutrace lines`: where in their code the kernels spend their time, and why.
#pragma once

#include "record/data_source.hpp"
#include "support/periodic_thread.hpp"

namespace cutrace {

class KernelLines final : public DataSource {
 public:
  std::string start(const SourceSetup& setup) override;
  void stop(StopReason reason, std::string_view explanation) override;
  Presence presence() override;

 private:
  // Fetches the last samples for _exit, which may have interrupted the driver on its own thread.
  PeriodicThread finisher_;
};

inline constinit KernelLines kernel_lines_source;

}  // namespace cutrace
