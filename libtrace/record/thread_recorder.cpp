#include "record/thread_recorder.hpp"

#include "record/driver_queries.hpp"
#include "record/error_names.hpp"
#include "record/recorder.hpp"
#include "record/slowest.hpp"

namespace cutrace {
namespace {

constexpr size_t max_cached_works = 8192;
constexpr uint64_t max_event_duration = (uint64_t{1} << 48) - 1;
constexpr uint64_t max_event_result = (uint64_t{1} << 12) - 1;

}  // namespace

ThreadRecorder::ThreadRecorder(Recorder& process)
    : process_(process),
      block_(process.writer.append<ThreadBlock>(Need::detail, [](ThreadBlock&) {})),
      events_(process.ring),
      cells_(process.writer, process.live_cells_made) {
  if (block_ == nullptr) {
    block_ = &spare_block_;
    add_shared(process.losses().table_entries, 1);
  }
}

void ThreadRecorder::attach(uint32_t tid) {
  store(block_->tid, tid);
  events_.set_thread(tid);
}

void ThreadRecorder::prepare(const CallType& type) {
  if (Stats& stats = stats_[type.id]; !stats.asked) [[unlikely]] {
    stats.block = process_.own_stats(type);
    stats.shared = stats.block == nullptr;
    if (stats.shared) stats.block = process_.shared_stats(type);
    stats.asked = true;
  }
  call = {.type = &type, .scope = type.scope};
}

void ThreadRecorder::count(CallStatsBlock& stats, int result, uint64_t duration_ns,
                           bool submits) const {
  const auto duration = static_cast<double>(duration_ns);
  stats.histogram.record(duration_ns);
  add(stats.total_ns, duration_ns);
  add(stats.total_squares, duration * duration);
  lower_to(stats.min_ns, duration_ns);
  raise_to(stats.max_ns, duration_ns);
  add(stats.startup_ns, call.startup_ns);
  if (is_error(result)) add(stats.errors, 1);
  if (submits && process_.collecting()) add(stats.records_expected, 1);
  if (duration_ns > stats.slow_floor_ns) {
    store(stats.slow_floor_ns,
          keep_if_slow(stats.slowest, {call.start_ns, duration_ns, call.startup_ns, call.bytes,
                                       block_->tid, call.correlation}));
  }
  add(stats.count, 1);
}

void ThreadRecorder::finish(int result, uint64_t end_ns) {
  const CallType& type = *call.type;
  const uint64_t duration_ns = end_ns - call.start_ns;
  const bool submits = type.category == Category::launch && result == 0 && !call.captured;

  const Stats& stats = stats_[type.id];
  if (stats.block == nullptr) [[unlikely]] {
    add_shared(process_.losses().calls, 1);
  } else if (stats.shared) [[unlikely]] {
    const std::lock_guard lock(process_.shared_stats_mutex);
    count(*stats.block, result, duration_ns, submits);
  } else {
    count(*stats.block, result, duration_ns, submits);
  }

  CallEvent event{.call = type.id, .correlation = call.correlation, .start_ns = call.start_ns};
  event.duration_ns = std::min(duration_ns, max_event_duration) & max_event_duration;
  event.result = std::min(static_cast<uint64_t>(result), max_event_result) & max_event_result;
  event.scope = static_cast<uint64_t>(call.scope) & 7;
  event.submits = submits ? 1 : 0;
  event.subject = type.category == Category::launch      ? call.work
                  : call.scope == WaitScope::sync_stream ? call.stream
                                                         : call.context;
  const bool syncs = type.category == Category::sync && result == 0;
  if ((submits || syncs) && call.startup_ns == 0) {
    const Ledger& ledger = process_.ledger;
    const Ref cell =
        cells_.record(type, {call.work, ledger.live(MemoryKind::managed),
                             ledger.live(MemoryKind::pinned), call.start_ns, duration_ns});
    if (syncs) event.cell = cell;
  }
  events_.write(event);

  // After the event, so that the collector always finds the call in one place or the other.
  publish(block_->open_call, 0);
  publish(block_->since_ns, end_ns);
  if (is_error(result)) [[unlikely]] {
    process_.count_error(type, result);
  }
}

Ref ThreadRecorder::work_of(WorkKind kind, uint64_t handle) {
  WorkNames& names = process_.works;
  const FlatMap<Ref>::Key key{handle, names.generation(kind) << 2 | static_cast<uint64_t>(kind)};
  Ref work = works_.find(key);
  if (work == 0) [[unlikely]] {
    work = kind == WorkKind::graph ? names.graph(handle) : names.named(kind, kernel_symbol(handle));
    if (works_.size() >= max_cached_works) works_.clear();
    if (work != 0) works_.insert(key, work);
  }
  return work;
}

}  // namespace cutrace
