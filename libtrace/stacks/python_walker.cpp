#include "stacks/python_walker.hpp"

#include "support/seccomp.hpp"

namespace cutrace {
namespace {

constexpr size_t max_known_prints = 16'384;

}  // namespace

// As Python ends, the main thread frees the states of daemon threads, and perhaps their code's
// names. From 3.9 it leaves their frames and code objects, which are all that most walks need.
void PythonWalker::attach(bool is_main_thread) {
  state_memory_.begin(!is_main_thread && !unusual_calls_are_forbidden());
  codes_.set_may_vanish(!is_main_thread && !unusual_calls_are_forbidden());
  is_main_thread_ = is_main_thread;
  const bool is_autograd = !is_main_thread && BackwardCaller::is_autograd_thread();
  backward_ = is_autograd ? std::make_unique<BackwardCaller>(table_) : nullptr;
}

void PythonWalker::note_launch(uintptr_t state) {
  if (!std::exchange(has_asked_for_slot_, true)) slot_ = table_.launchers.take();
  if (slot_ == nullptr) return;
  slot_->state.store(state, std::memory_order_relaxed);
  slot_->launches.store(slot_->launches.load(std::memory_order_relaxed) + 1,
                        std::memory_order_relaxed);
}

[[gnu::hot]] StackRef PythonWalker::walk(bool launches, bool is_under_interpreter) {
  const StackRef root = backward_ != nullptr ? backward_->find() : 0;
  const uintptr_t state = backward_ == nullptr || is_under_interpreter ? own_python_thread() : 0;
  if (state == 0) return root;
  if (launches && backward_ == nullptr) note_launch(state);
  const uintptr_t frame = own_innermost_python_frame(state_memory_, state);
  if (frame == 0) return root;
  const auto print = prints_.take(frame, root);
  if (const StackRef known = print ? by_print_.find(*print) : 0) return known;
  const StackRef stack = read(frame, root);
  if (by_print_.size() >= max_known_prints) by_print_.clear();
  if (print && stack != 0) by_print_.insert(*print, stack);
  return stack;
}

[[gnu::noinline]] StackRef PythonWalker::read(uintptr_t frame, StackRef root) {
  frame_memory_.begin(!is_main_thread_ && python_version() < 9 && !unusual_calls_are_forbidden());
  read_python_steps(frame_memory_, frame, max_python_steps, steps_, nullptr);
  // An operator's tensor and its launch come from one stack.
  if (last_stack_ != 0 && root == last_root_ && steps_ == last_steps_ &&
      codes_.are_unchanged(frame_memory_)) {
    return last_stack_;
  }
  last_stack_ = 0;
  last_root_ = root;
  steps_.swap(last_steps_);
  const auto frames = codes_.frames_of(frame_memory_, last_steps_);
  return last_stack_ = python_is_running() ? codes_.stack_of(frames, root) : 0;
}

}  // namespace cutrace
