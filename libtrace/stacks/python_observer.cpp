#include "stacks/python_observer.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "stacks/python_codes.hpp"
#include "stacks/python_threads.hpp"

namespace cutrace {
namespace {

// An import or a compiler can be hundreds of frames out. This also ends a circle.
constexpr size_t max_observed_steps = 2048;
constexpr size_t max_footprints = 1024;

// Of two readings of a running thread's frames, the outer part that held in both. The frame that
// moved on is the last that is known to have been there: what lay inside it may have been left over
// from an earlier call.
std::span<const PythonStep> steps_that_held(std::span<const PythonStep> first,
                                            std::span<const PythonStep> second) {
  auto [kept, other] = std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend());
  if (kept != first.rend() && other != second.rend() && kept->frame == other->frame &&
      kept->code == other->code) {
    ++kept;
  }
  return first.last(static_cast<size_t>(kept - first.rbegin()));
}

}  // namespace

struct PythonObserver::State {
  // What an interpreter's collector was doing at the last look.
  enum class Phase { none, holders, in_doubt, interrupted };
  struct Collection {
    Phase phase = Phase::none;
    uint64_t switches = UINT64_MAX;  // of the lock
    PythonStep step;                 // the holder's
  };

  explicit State(StackTable& table) : codes(table, true) {}

  PythonSighting look_at_known(const ObservedThread& wanted);
  PythonSighting look(const PythonThread& known);
  bool read_steps(const PythonThread& known, Footprint& footprint, std::vector<PythonStep>& steps);
  bool collects(const PythonThread& thread, const PythonInterpreter& interpreter);
  void note_outermost(const PythonCodes::Frame& frame);
  uintptr_t lock_around(uintptr_t futex);

  MemoryReader memory;
  PythonThreads threads;
  PythonCodes codes;
  std::map<uintptr_t, Footprint> footprints;    // by thread state
  std::map<uintptr_t, Collection> collections;  // by flag
  std::vector<PythonStep> first, second;
  // Python that is embedded may be called at any time after a script. 0 there.
  const pid_t main_tid =
      std::string_view(program_invocation_short_name).starts_with("python") ? getpid() : 0;
  uintptr_t script_frame = 0;
  bool runs_exit_handlers = false;
};

// All that the last reading needed comes in one system call. Returns whether there are frames.
bool PythonObserver::State::read_steps(const PythonThread& known, Footprint& footprint,
                                       std::vector<PythonStep>& steps) {
  memory.refresh(footprint);
  footprint.clear();
  steps.clear();
  const PythonThread now = threads.read(memory, known.state, &footprint);
  if (now.handle != known.handle || now.interpreter != known.interpreter || !now.is_latest) {
    return false;
  }
  const uintptr_t frame = innermost_python_frame(memory, known.state, footprint);
  if (read_python_steps(memory, frame, max_observed_steps, steps, &footprint))
    return !steps.empty();
  steps.clear();
  return true;
}

// The flag does not say whose collection it is, and a finalizer can let go of the lock in the
// middle of one. It is the holder's if no other thread has had the lock since before it began, or
// if the holder stands still and the lock has not been seen to pass on during it.
bool PythonObserver::State::collects(const PythonThread& thread,
                                     const PythonInterpreter& interpreter) {
  if (interpreter.lock == 0 || interpreter.collecting == 0) return false;
  const auto lock = memory.get(interpreter.lock, Field<InterpreterLock::Status>{});
  Collection& last = collections[interpreter.collecting];
  const bool has_switched = std::exchange(last.switches, lock.switches) != lock.switches;
  if (memory.get(interpreter.collecting, Field<int32_t>{}) != 1) {
    last.phase = Phase::none;
  } else if (last.phase == Phase::none) {
    last.phase = has_switched ? Phase::in_doubt : Phase::holders;
    last.step = {};
  } else if (has_switched) {
    last.phase = Phase::interrupted;
  }
  if (lock.last_holder != thread.state || lock.locked != 1 || first.empty()) return false;
  if (last.phase == Phase::in_doubt && std::exchange(last.step, first.front()) == first.front()) {
    last.phase = Phase::holders;
  }
  return last.phase == Phase::holders;
}

// Of the main thread. A library's function in the place of the script's own frame is an exit
// handler, whereas a greenlet's frames lie elsewhere.
void PythonObserver::State::note_outermost(const PythonCodes::Frame& frame) {
  const PythonCode& code = *frame.code;
  if (code.function == "<module>" || code.function == "_run_module_as_main") {
    script_frame = frame.step.frame;
  } else if (frame.step.frame == script_frame) {
    runs_exit_handlers |=
        code.function == "_exitfunc" || code.file.find("-packages/") != code.file.npos;
  }
}

PythonSighting PythonObserver::State::look(const PythonThread& known) {
  if (footprints.size() >= max_footprints) {
    footprints.clear();
    collections.clear();
  }
  Footprint& footprint = footprints[known.state];
  if (!read_steps(known, footprint, first)) return {};
  const PythonInterpreter interpreter = threads.interpreter_of(known);
  footprint.add(interpreter.lock, sizeof(InterpreterLock::Status));
  footprint.add(interpreter.collecting, sizeof(int32_t));
  read_steps(known, footprint, second);

  PythonSighting sighting{.has_frames = true, .collects = collects(known, interpreter)};
  auto frames = codes.frames_of(memory, steps_that_held(first, second));
  if (main_tid != 0 && std::cmp_equal(known.tid, main_tid) && !frames.empty())
    note_outermost(frames.back());
  for (size_t i = frames.size(); i-- > 0;) {
    const PythonRole role = frames[i].code->role;
    const bool ends_stack = role == PythonRole::compiler || role == PythonRole::import ||
                            (role == PythonRole::finalizer && sighting.collects);
    if (!ends_stack) continue;
    // An import and a finalizer are put down to the line that set them off.
    sighting.compiles = role == PythonRole::compiler;
    frames = frames.subspan(sighting.compiles ? i : std::min(i + 1, frames.size() - 1));
    break;
  }
  if (python_is_running()) sighting.stack = codes.stack_of(frames);
  return sighting;
}

// Before 3.12 a subinterpreter's state can run on a thread other than the one that it names. So the
// main interpreter's comes first, which gives the line that entered the other.
PythonSighting PythonObserver::State::look_at_known(const ObservedThread& wanted) {
  for (size_t i = threads.threads().size(); i-- > 0;) {
    const PythonThread& known = threads.threads()[i];
    const bool is_it = wanted.handle != 0 ? known.handle == wanted.handle
                                          : known.tid != 0 && known.tid == wanted.tid;
    if (!is_it) continue;
    if (const PythonSighting sighting = look(known); sighting.has_frames) return sighting;
  }
  return {};
}

uintptr_t PythonObserver::State::lock_around(uintptr_t futex) {
  const auto known_lock = [&]() -> uintptr_t {
    for (const PythonInterpreter& interpreter : threads.interpreters()) {
      const uintptr_t lock = interpreter.lock;
      if (lock != 0 && futex - lock < sizeof(InterpreterLock)) return lock;
    }
    return 0;
  };
  memory.begin(true);
  // A subinterpreter's lock may have gone with it, and another lock may be in its place.
  if (known_lock() == 0 || threads.interpreters().size() > 1) threads.search_if_due(memory);
  return known_lock();
}

PythonObserver::PythonObserver(StackTable& table)
    : state_(process_runs_python() ? std::make_unique<State>(table) : nullptr) {}

PythonObserver::~PythonObserver() = default;

PythonSighting PythonObserver::look_at(const ObservedThread& thread) {
  if (state_ == nullptr || !python_is_running()) return {};
  state_->memory.begin(true);
  const PythonSighting sighting = state_->look_at_known(thread);
  const bool lacks_lock = !state_->threads.has_found_lock();
  if (sighting.has_frames && !lacks_lock) return sighting;
  return state_->threads.search_if_due(state_->memory) ? state_->look_at_known(thread) : sighting;
}

bool PythonObserver::is_interpreter_lock(uintptr_t futex) {
  return state_ != nullptr && state_->lock_around(futex) != 0;
}

PythonSighting PythonObserver::look_at_holder(uintptr_t futex, uint32_t& tid) {
  tid = 0;
  if (state_ == nullptr || !python_is_running()) return {};
  MemoryReader& memory = state_->memory;
  const auto lock = memory.get(state_->lock_around(futex), Field<InterpreterLock::Status>{});
  if (lock.locked != 1) return {};
  const PythonThread holder = state_->threads.read(memory, lock.last_holder, nullptr);
  if (state_->threads.interpreter_of(holder).address == 0) return {};
  tid = holder.tid;
  return state_->look(holder);
}

bool PythonObserver::is_finalizing() {
  return state_ != nullptr && (state_->runs_exit_handlers || python_is_finalizing());
}

}  // namespace cutrace
