#include "stacks/backward_caller.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>

#include "support/clock.hpp"

namespace cutrace {

// PyTorch names them before they call CUDA.
bool BackwardCaller::is_autograd_thread() {
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  return std::string_view(name).starts_with("pt_autograd_");
}

// What lies inside backward() is a hook that the thread runs while it waits.
void BackwardCaller::judge(Launcher& launcher) {
  const auto frames = codes_.frames_of(memory_, launcher.steps);
  const auto entry = std::ranges::find_if(frames, [](const PythonCodes::Frame& frame) {
    return frame.code->role == PythonRole::backward;
  });
  launcher.waits = entry != frames.end();
  launcher.stack = codes_.stack_of({entry, frames.end()});
}

// Between two passes this thread sleeps, and nearly always the other launches. Since a sandbox may
// not count sleeps, it also looks now and then.
bool BackwardCaller::is_same_pass() {
  constexpr uint32_t look_every = 64;
  // Python cannot end one pass and begin the next so soon, and the count takes a system call.
  constexpr uint64_t too_soon_ns = 20'000;
  const uint64_t now = now_ns();
  if (rusage usage{}; now - std::exchange(asked_ns_, now) >= too_soon_ns) {
    getrusage(RUSAGE_THREAD, &usage);
    sleeps_ = static_cast<uint64_t>(usage.ru_nvcsw + usage.ru_nivcsw);
  }
  uint64_t activity = sleeps_;
  for (const PythonLaunchers::Slot& slot : launchers_.all()) {
    activity += slot.launches.load(std::memory_order_relaxed);
  }
  if (std::exchange(activity_, activity) == activity && until_look_-- > 0) return true;
  until_look_ = look_every;
  return false;
}

StackRef BackwardCaller::find() {
  if (!is_same_pass()) stack_ = python_is_running() ? look() : 0;
  return stack_;
}

StackRef BackwardCaller::look() {
  memory_.refresh(footprint_);
  footprint_.clear();
  const auto slots = launchers_.all();
  known_.resize(slots.size());
  StackRef stack = 0;
  size_t waiting = 0;
  for (size_t i = 0; i < slots.size(); ++i) {
    const uintptr_t state = slots[i].state.load(std::memory_order_relaxed);
    // The state of a thread that has ended can become another's.
    const auto is_same = [&](const PythonLaunchers::Slot& slot) { return slot.state == state; };
    if (std::ranges::any_of(slots.first(i), is_same)) continue;
    const uintptr_t frame = innermost_python_frame(memory_, state, footprint_);
    read_python_steps(memory_, frame, max_python_steps, steps_, &footprint_);
    Launcher& launcher = known_[i];
    const uint64_t launches = slots[i].launches.load(std::memory_order_relaxed);
    if (std::exchange(launcher.launches, launches) != launches || launcher.steps != steps_) {
      launcher.steps = steps_;
      judge(launcher);
    }
    if (launcher.waits && ++waiting == 1) stack = launcher.stack;
  }
  return waiting == 1 ? stack : 0;
}

}  // namespace cutrace
