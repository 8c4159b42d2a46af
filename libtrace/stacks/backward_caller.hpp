#pragma once

#include <vector>

#include "stacks/python_codes.hpp"

namespace cutrace {

// PyTorch runs a backward pass on a thread of its own, which has no Python frames. This finds the
// frames of the thread that waits for the pass. For one autograd thread at a time.
class BackwardCaller {
 public:
  explicit BackwardCaller(StackTable& table) : launchers_(table.launchers), codes_(table, true) {
    memory_.begin(true);
  }

  static bool is_autograd_thread();

  // 0 unless exactly one thread is inside backward() or grad().
  StackRef find();

 private:
  // A thread as it was at the last look. While it waits, it neither moves nor launches.
  struct Launcher {
    std::vector<PythonStep> steps;
    uint64_t launches = 0;
    bool waits = false;
    StackRef stack = 0;
  };

  bool is_same_pass();
  StackRef look();
  void judge(Launcher& launcher);

  const PythonLaunchers& launchers_;
  StackRef stack_ = 0;
  uint64_t activity_ = 0, asked_ns_ = 0, sleeps_ = 0;
  uint32_t until_look_ = 0;
  MemoryReader memory_;
  Footprint footprint_;
  PythonCodes codes_;
  std::vector<Launcher> known_;
  std::vector<PythonStep> steps_;
};

}  // namespace cutrace
