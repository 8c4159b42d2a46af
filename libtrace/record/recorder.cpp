#include "record/recorder.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "calls/driver_queries.hpp"
#include "calls/error_names.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

// The names come from the program and the machine, so keep only what is safe in a file name.
std::string name_part(std::string_view text) {
  std::string part(text.substr(0, 64));
  for (char& c : part) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    const bool inner = &c != part.data() && (c == '-' || c == '.' || c == '+');
    if (!plain && !inner) c = '_';
  }
  return part.empty() ? "unknown" : part;
}

}  // namespace

Recorder::Recorder(const RecorderOptions& options)
    : pid(static_cast<uint32_t>(getpid())),
      writer(options.folder,
             name_part(options.program) + '.' + name_part(options.host) + '.' + std::to_string(pid),
             options.capacity),
      ring(writer),
      ledger(writer),
      works(writer),
      shapes(writer, works),
      stacks(writer),
      window(writer, options.window),
      attached_(options.attached) {
  FileHeader& file = header();
  file.pid = pid;
  if (attached_) writer.set_flag(flag_attached);
  file.parent_pid = static_cast<uint32_t>(getppid());
  file.mode = options.mode;
  file.job = options.job;
  file.job.id = writer.intern(options.job_id);
  file.program = writer.intern(options.program);
  file.command = writer.intern(options.command);
  file.host = writer.intern(options.host);
}

ThreadRecorder& Recorder::acquire_thread(uint32_t tid) {
  const std::lock_guard lock(mutex_);
  if (idle_threads_.empty()) {
    idle_threads_.reserve(threads_.size() + 1);  // so that releasing a thread cannot fail
    idle_threads_.push_back(threads_.emplace_back(std::make_unique<ThreadRecorder>(*this)).get());
  }
  ThreadRecorder& thread = *idle_threads_.back();
  idle_threads_.pop_back();
  thread.attach(tid);
  return thread;
}

void Recorder::release_thread(ThreadRecorder& thread) {
  thread.in_hook = false;  // a thread that was cancelled inside a call never left it
  thread.abandon();
  const std::lock_guard lock(mutex_);
  idle_threads_.push_back(&thread);
}

uint64_t Recorder::oldest_open_call() {
  const std::lock_guard lock(mutex_);
  uint64_t oldest = UINT64_MAX;
  for (const auto& thread : threads_) oldest = std::min(oldest, thread->open_since());
  return oldest;
}

bool Recorder::any_other_thread_in_hook() {
  const auto own = static_cast<uint32_t>(syscall(SYS_gettid));
  const std::lock_guard lock(mutex_);
  return std::any_of(threads_.begin(), threads_.end(),
                     [&](const auto& thread) { return thread->in_hook && thread->id() != own; });
}

std::vector<Launch> Recorder::unsynced_launches() {
  std::vector<Launch> launches;
  const std::lock_guard lock(mutex_);
  for (const auto& thread : threads_) thread->causes.recent.list(launches);
  for (const auto& thread : threads_) {
    std::erase_if(launches, [&](const Launch& launch) {
      return launch.time_ns <= thread->causes.marks.finished_until(launch.stream);
    });
  }
  std::sort(launches.begin(), launches.end(),
            [](const Launch& a, const Launch& b) { return a.time_ns > b.time_ns; });
  return launches;
}

CallStatsBlock* Recorder::append_stats(const CallType& type, Need need) {
  if (!declared_[type.id]) {
    const Ref name = writer.intern(type.name, Need::essential);
    const Ref runtime_name = writer.intern(type.runtime_name, Need::essential);
    declared_[type.id] = writer.append<CallBlock>(Need::essential, [&](CallBlock& block) {
      block = {block.header, name, runtime_name, type.id, type.api, type.category, 0};
    }) != nullptr;
  }
  if (!declared_[type.id]) return nullptr;
  return writer.append<CallStatsBlock>(need, [&](CallStatsBlock& block) {
    block.call = type.id;
    block.min_ns = UINT64_MAX;
  });
}

CallStatsBlock* Recorder::own_stats(const CallType& type) {
  const std::lock_guard lock(mutex_);
  return append_stats(type, Need::optional);
}

CallStatsBlock* Recorder::shared_stats(const CallType& type) {
  const std::lock_guard lock(mutex_);
  CallStatsBlock*& block = shared_stats_[type.id];
  if (block == nullptr) block = append_stats(type, Need::essential);
  return block;
}

[[gnu::cold, gnu::noinline]] void Recorder::count_error(const CallType& type, int code) {
  const std::lock_guard lock(mutex_);
  ErrorCountBlock*& block = errors_[{type.id, code}];
  if (block == nullptr && declared_[type.id]) {
    const Ref name = writer.intern(error_name(type.api, code), Need::essential);
    block = writer.append<ErrorCountBlock>(Need::essential, [&](ErrorCountBlock& fresh) {
      fresh = {fresh.header, type.id, code, name, 0, 0};
    });
  }
  if (block != nullptr) {
    add(block->count, 1);
  } else {
    add_shared(losses().table_entries, 1);
  }
}

void Recorder::add_device(int ordinal) {
  if (const std::lock_guard lock(mutex_); ordinal < 0 || !devices_.insert(ordinal).second) return;
  store(header().driver_version, static_cast<uint32_t>(driver_version()));
  const DeviceFacts facts = device_facts(ordinal);
  const Ref name = writer.intern(facts.name);
  writer.append<DeviceBlock>(Need::essential, [&](DeviceBlock& block) {
    block = {block.header,
             ordinal,
             name,
             facts.multiprocessors,
             facts.concurrent_managed_access,
             facts.compute_major,
             facts.compute_minor,
             facts.limits};
  });
}

void Recorder::set_primary_context(int device, uint64_t context) {
  const std::lock_guard lock(mutex_);
  primary_contexts_[device] = context;
}

uint64_t Recorder::primary_context(int device) {
  const std::lock_guard lock(mutex_);
  const auto found = primary_contexts_.find(device);
  return found == primary_contexts_.end() ? 0 : found->second;
}

void Recorder::start_collecting() {
  store(header().mode_reason, 0);
  store(header().mode, Mode::full);
  writer.set_flag(flag_had_gpu);
  collecting_ = true;
}

void Recorder::fall_back_to_light(std::string_view reason) {
  stop_collecting();
  store(header().mode_reason, writer.intern(reason, Need::essential));
  store(header().mode, Mode::light);
}

void Recorder::mark_exited() {
  store(header().end_ns, now_ns());
  writer.set_flag(flag_exited);
}

void Recorder::set_exit_status(int status) const {
  store(header().exit_status, 1 + static_cast<uint32_t>(status & 0xff));
  store(header().end_ns, now_ns());
}

void Recorder::close() {
  closed_ = true;
  for (int tries = 0; tries < 5000 && users_ > 0; ++tries) CallGate::pause();
  users_ > 0 ? writer.disown() : writer.close();
}

}  // namespace cutrace
