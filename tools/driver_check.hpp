// What `cutrace doctor` asks of the driver, which it loads as any CUDA program would.
#pragma once

#include <string>
#include <vector>

namespace cutrace {

struct DriverCheck {
  int version = 0;  // 0 if there is no driver
  std::vector<std::string> gpus;
  std::string problem, fix;
};

DriverCheck check_driver();

// Fills 4 KiB of device memory on the first GPU, and waits for that. Returns the driver's result.
int touch_gpu();

}  // namespace cutrace
