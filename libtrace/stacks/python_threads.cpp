#include "stacks/python_threads.hpp"

#include <algorithm>
#include <cstddef>

#include "stacks/python_frames.hpp"

namespace cutrace {
namespace {

// These also end a list that has become a circle.
constexpr size_t max_interpreters = 256, max_python_threads = 4096;
constexpr size_t states_read_for_each_miss = 4;

std::optional<RuntimeLayout> runtime_layout(uintptr_t runtime, size_t minor) {
  if (minor < 13) return unpublished_layouts[minor - 8];
  MemoryReader memory;
  memory.begin(true);
  if (memory.read(runtime, DebugOffsets::cookie.size()) != DebugOffsets::cookie) return {};
  const DebugOffsets& offsets = published_layouts[minor - 13];
  const auto at = [&](DebugOffsets::Offset offset) { return memory.get(runtime, offset); };
  return RuntimeLayout{
      .runtime = {.interpreters{at(DebugOffsets::interpreters)}},
      .interpreter = {.next{at(DebugOffsets::next)},
                      .threads{at(DebugOffsets::threads)},
                      .lock{at(offsets.lock)},
                      .collecting{at(offsets.collector) + at(offsets.collecting)}},
      .thread = {.handle{at(offsets.handle)}, .tid{at(offsets.tid)}, .status{at(offsets.status)}}};
}

}  // namespace

PythonThreads::PythonThreads()
    : runtime_(python_runtime()),
      layout_(runtime_layout(runtime_, static_cast<size_t>(python_version()))) {}

PythonThread PythonThreads::read(MemoryReader& memory, uintptr_t state,
                                 Footprint* footprint) const {
  if (!layout_) return {};
  const RuntimeLayout::Thread& layout = layout_->thread;
  if (footprint != nullptr) footprint->add(state, std::max(layout.handle.end(), layout.tid.end()));
  PythonThread thread{state, memory.get(state, RuntimeLayout::Thread::interpreter),
                      memory.get(state, layout.handle)};
  if (layout.tid.offset != 0) thread.tid = static_cast<uint32_t>(memory.get(state, layout.tid));
  thread.is_latest =
      layout.status.offset == 0 ||
      (memory.get(state, layout.status) & RuntimeLayout::Thread::latest_of_its_thread) != 0;
  return thread;
}

PythonInterpreter PythonThreads::interpreter_of(const PythonThread& thread) const {
  const auto found =
      std::ranges::find(interpreters_, thread.interpreter, &PythonInterpreter::address);
  return found != interpreters_.end() ? *found : PythonInterpreter{};
}

// The place is believed once it has been seen to name one of the threads as its holder.
uintptr_t PythonThreads::lock_of(MemoryReader& memory, uintptr_t interpreter) {
  if (!layout_) return 0;
  const uintptr_t lock = layout_->runtime.lock != 0
                             ? runtime_ + layout_->runtime.lock
                             : memory.get(interpreter, layout_->interpreter.lock);
  if (!has_found_lock_) {
    const auto status = memory.get(lock, Field<InterpreterLock::Status>{});
    has_found_lock_ = (status.locked == 0 || status.locked == 1) &&
                      std::ranges::count(threads_, status.last_holder, &PythonThread::state) > 0;
  }
  return has_found_lock_ ? lock : 0;
}

uintptr_t PythonThreads::collecting_flag_of(MemoryReader& memory, uintptr_t interpreter) const {
  if (!layout_) return 0;
  const RuntimeLayout::Interpreter& layout = layout_->interpreter;
  if (layout.collecting.offset != 0) return interpreter + layout.collecting.offset;
  const uintptr_t generations = layout.generations != 0 ? interpreter + layout.generations
                                                        : runtime_ + layout_->runtime.generations;
  const bool is_there =
      memory.get(generations, Pointer{offsetof(Generations, youngest)}) == generations;
  return is_there ? generations + offsetof(Generations, collecting) : 0;
}

void PythonThreads::search(MemoryReader& memory) {
  threads_.clear();
  interpreters_.clear();
  if (!layout_) return;
  memory.forget();
  uintptr_t interpreter = memory.get(runtime_, layout_->runtime.interpreters);
  while (interpreter != 0 && interpreters_.size() < max_interpreters) {
    uintptr_t state = memory.get(interpreter, layout_->interpreter.threads);
    while (state != 0 && threads_.size() < max_python_threads) {
      memory.forget();
      const PythonThread thread = read(memory, state, nullptr);
      if (thread.interpreter != interpreter) break;
      threads_.push_back(thread);
      state = memory.get(state, RuntimeLayout::Thread::next);
    }
    interpreters_.push_back(
        {interpreter, lock_of(memory, interpreter), collecting_flag_of(memory, interpreter)});
    interpreter = memory.get(interpreter, layout_->interpreter.next);
  }
}

bool PythonThreads::search_if_due(MemoryReader& memory) {
  if (++misses_ * states_read_for_each_miss < threads_.size()) return false;
  misses_ = 0;
  search(memory);
  return true;
}

}  // namespace cutrace
