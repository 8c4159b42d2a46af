#include "hooks/hooks.hpp"

namespace cutrace {

std::string Hooks::start(const SourceSetup& setup) {
  if (!on_) wants_tensors_ = setup.settings.tensors;
  on_ = true;
  return {};
}

// They stay on at exit, since destructors call CUDA, and in a child, which gets its own capture.
void Hooks::stop(StopReason reason, std::string_view) {
  if (reason == StopReason::not_preloaded) on_ = false;
}

}  // namespace cutrace
