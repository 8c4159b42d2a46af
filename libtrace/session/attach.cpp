#include "session/attach.hpp"

#include <unistd.h>

#include <atomic>
#include <cstring>
#include <exception>
#include <mutex>
#include <new>

#include "session/attach_file.hpp"
#include "session/environment.hpp"
#include "session/kept_lines.hpp"
#include "session/sources.hpp"
#include "support/clock.hpp"
#include "support/no_fork.hpp"
#include "support/own_thread.hpp"

namespace cutrace {
namespace {

constexpr useconds_t poll_us = 20'000;
constexpr uint64_t longest_attach_ns = uint64_t{24} * 3600 * 1'000'000'000;

struct AttachPlan {
  uint64_t token, duration_ns, max_size;
  std::string folder, cupti;
  bool forced;
  Recorder* process;
  void (*have_started)();
};

// Where an attach records, and the file that the user gets. They are one and the same, unless the
// process has a capture already.
class AttachTarget {
 public:
  explicit AttachTarget(const AttachPlan& plan) : recorder(plan.process) {
    RecorderOptions options = recorder_options(plan.folder);
    if (plan.max_size != 0) options.capacity = plan.max_size;
    if (recorder != nullptr) {
      account = &recorder->coverage.next_attach();
      extract_ = std::make_unique<AttachFile>(*recorder, *account, options);
      return;
    }
    trust_cycle_counter_if_stable();
    options.begins_late = true;
    options.window = {};
    recorder = new Recorder(options);  // never destroyed, since a thread may be in a late callback
    account = &recorder->account;
    unblock_bus_errors();  // this may be the process's first capture
  }

  ~AttachTarget() {
    if (extract_ == nullptr) recorder->users.close() ? file().close() : file().disown();
  }
  AttachTarget(const AttachTarget&) = delete;
  AttachTarget& operator=(const AttachTarget&) = delete;

  CaptureWriter& file() const {
    return extract_ != nullptr ? extract_->writer() : recorder->writer;
  }

  // The first `end_ns` that is not 0 ends it.
  void update(uint64_t end_ns) {
    file().check_file();
    if (has_ended_) return;
    has_ended_ = end_ns != 0;
    if (has_ended_) account->mark_ended(end_ns);
    if (extract_ != nullptr) extract_->update(has_ended_);
  }

  Recorder* recorder;
  Account* account = nullptr;

 private:
  std::unique_ptr<AttachFile> extract_;
  bool has_ended_ = false;
};

struct CurrentAttach {
  std::atomic<bool> taken{false};
  std::mutex mutex;        // held to start the sources, and to update or close the target
  bool forbidden = false;  // under it
  std::atomic<AttachTarget*> target{nullptr};
  std::atomic<uint64_t> closed_ns{UINT64_MAX};  // by the program itself
  Standing ended{};                             // of the latest, once it has no target
};

Standing standing_of(const AttachTarget& target) {
  CaptureWriter& file = target.file();
  file.check_file();
  const Control& control = file.header().control;
  Standing standing{load(control.state), load(control.stop), 0, 0, {}, {}};
  Standing::set(standing.path, file.checked_path());
  Standing::set(standing.reason,
                target.recorder->writer.text(load(target.account->header().mode_reason)));
  return standing;
}

constinit CurrentAttach current;

// Graphs that are timed whole cannot be undone, and paging takes 2 s to turn off.
std::string start_late(AttachTarget& target, const AttachPlan& plan) {
  Settings settings = environment().settings;
  settings.mode = Mode::full;
  if (!plan.cupti.empty()) settings.cupti = plan.cupti;
  settings.graphs = GraphTracing::nodes;
  settings.paging = false;
  const std::lock_guard lock(current.mutex);
  const NoFork no_fork;
  const std::string problem =
      current.forbidden ? "the program is exiting, or has begun to use CUPTI itself" : other_tool();
  for (const auto& [row, reason] :
       start_sources(StartsAt::driver_start,
                     {settings, target.recorder, target.account, true, plan.forced, problem})) {
    if (row->uses_cupti) return reason;
  }
  plan.have_started();
  return {};
}

void update(AttachTarget& target, uint64_t end_ns = 0) {
  const std::lock_guard lock(current.mutex);
  target.update(end_ns);
}

void record_attach(AttachTarget& target, const AttachPlan& plan) {
  Control& control = target.file().header().control;
  Coverage& coverage = target.recorder->coverage;
  if (launches_block()) target.account->set_flag(flag_launch_blocking);
  publish(control.state, AttachState::starting);
  publish(control.token, plan.token);
  if (const std::string problem = start_late(target, plan); !problem.empty()) {
    coverage.fall_back_to_light(*target.account, problem);
    update(target, now_ns());
    return publish(control.state, AttachState::failed);
  }
  update(target);
  publish(control.state, AttachState::recording);
  const uint64_t until_ns = now_ns() + plan.duration_ns;
  while (now_ns() < until_ns && load(control.close_now) == 0 && current.closed_ns == UINT64_MAX &&
         coverage.collecting() && load(control.stop) != AttachStop::capture_lost) {
    usleep(poll_us);
    update(target);
  }
  const uint64_t end_ns = now_ns();
  coverage.closed_ns = current.closed_ns.load();
  stop_sources(StopReason::attach_over);
  update(target);
  keep_lines(target.file(), target.recorder->writer);
  update(target, end_ns);
  publish(control.state, AttachState::closed);
  while (cupti_presence() == DataSource::Presence::active) usleep(poll_us);
  const bool stays = cupti_presence() == DataSource::Presence::idle;
  publish(control.state, stays ? AttachState::cupti_stays : AttachState::released);
}

void run_attach(const AttachPlan& plan) {
  try {
    current.target = new AttachTarget(plan);
    record_attach(*current.target, plan);
  } catch (const std::exception&) {
    log(LogLevel::warn, "no memory for attach's capture; give it a smaller --max-size");
    stop_sources(StopReason::attach_over);
  }
  const std::lock_guard lock(current.mutex);
  current.ended = current.target != nullptr ? standing_of(*current.target) : Standing{};
  if (current.ended.state < AttachState::closed) current.ended.state = AttachState::failed;
  delete current.target.exchange(nullptr);
  current.taken = false;
}

template <size_t Size>
std::string text_in(const char (&field)[Size]) {
  return {field, strnlen(field, Size)};
}

// The attach's thread may need the dynamic linker's lock, which the caller holds if it is in a
// constructor. So the wait for it is bounded.
std::unique_lock<std::mutex> lock_if_soon_free() {
  std::unique_lock lock(current.mutex, std::defer_lock);
  for (int tries = 0; tries < 1000 && !lock.try_lock(); ++tries) CallGate::pause();
  return lock;
}

}  // namespace

AttachAnswer begin_attach(const AttachOrder& order) {
  const AttachPlan plan{order.token,
                        std::min(order.request.duration_ns, longest_attach_ns),
                        order.request.max_size,
                        text_in(order.request.folder),
                        text_in(order.request.cupti),
                        order.forced,
                        order.process,
                        order.have_started};
  if (!plan.folder.starts_with('/') || access(plan.folder.c_str(), W_OK | X_OK) != 0) {
    return AttachAnswer::bad_folder;
  }
  if (current.taken.exchange(true)) return AttachAnswer::busy;
  current.closed_ns = UINT64_MAX;
  if (start_own_thread([plan] { run_attach(plan); }) == 0) return AttachAnswer::accepted;
  current.taken = false;
  return AttachAnswer::no_thread;
}

Standing standing_of_attach() {
  const std::lock_guard lock(current.mutex);
  if (current.target != nullptr) return standing_of(*current.target);
  return current.taken ? Standing{} : current.ended;
}

void close_attach() { current.closed_ns = now_ns(); }

void forbid_attaches() {
  if (const auto lock = lock_if_soon_free()) current.forbidden = true;
}

void end_attach_at_exit() {
  const auto lock = lock_if_soon_free();
  AttachTarget* target = lock ? current.target.load() : nullptr;
  if (target == nullptr || target->recorder->pid != static_cast<uint32_t>(getpid())) return;
  target->update(now_ns());
}

void forget_attach_in_child() {
  if (AttachTarget* parents = current.target) {
    parents->file().disown();
    parents->recorder->coverage.stop_collecting();
  }
  new (&current) CurrentAttach;
}

}  // namespace cutrace
