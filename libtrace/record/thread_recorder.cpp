#include "record/thread_recorder.hpp"

#include "calls/driver_queries.hpp"
#include "calls/error_names.hpp"
#include "record/recorder.hpp"
#include "record/slowest.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

// The first calls are each timed for what recording costs, and then one in this many. A prime, so
// that the samples do not fall in step with the calls that begin a page.
constexpr uint64_t sample_every = 251;

constexpr size_t max_cached_works = 8192;

}  // namespace

ThreadRecorder::ThreadRecorder(Recorder& process)
    : causes(process),
      sites(process),
      process_(process),
      names_(process.works),
      window_(process.window),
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
  sites.attach(tid == process_.pid);
}

void ThreadRecorder::ask_for_stats(const CallType& type) {
  Stats& stats = stats_[type.id];
  stats.block = process_.own_stats(type);
  stats.shared = stats.block == nullptr;
  if (stats.shared) stats.block = process_.shared_stats(type);
  stats.asked = true;
}

[[gnu::cold, gnu::noinline]] void ThreadRecorder::keep_slow(CallStatsBlock& stats,
                                                            const Outcome& outcome) const {
  const auto slot =
      keep_if_slow(stats.slowest, {call.start_ns, outcome.duration_ns, call.startup_ns, call.bytes,
                                   block_->tid, call.correlation});
  if (slot) store(stats.slow_sites[*slot], outcome.site);
  store(stats.slow_floor_ns, shortest_of(stats.slowest).duration_ns);
}

inline void ThreadRecorder::count(CallStatsBlock& stats, const Outcome& outcome) const {
  const uint64_t duration_ns = outcome.duration_ns;
  const auto duration = static_cast<double>(duration_ns);
  stats.histogram.record(duration_ns);
  add(stats.total_ns, duration_ns);
  add(stats.total_squares, duration * duration);
  lower_to(stats.min_ns, duration_ns);
  raise_to(stats.max_ns, duration_ns);
  add(stats.startup_ns, call.startup_ns);
  if (is_error(outcome.result)) add(stats.errors, 1);
  if (outcome.submits && process_.collecting()) add(stats.records_expected, 1);
  if (duration_ns > stats.slow_floor_ns) keep_slow(stats, outcome);
  add(stats.count, 1);
}

[[gnu::cold, gnu::noinline]] void ThreadRecorder::count_shared(CallStatsBlock* stats,
                                                               const Outcome& outcome) const {
  if (stats == nullptr) return add_shared(process_.losses().calls, 1);
  const std::lock_guard lock(process_.shared_stats_mutex);
  count(*stats, outcome);
}

inline void ThreadRecorder::record(const Outcome& outcome) {
  const CallType& type = *call.type;
  if (const Stats& stats = stats_[type.id]; stats.shared) {
    count_shared(stats.block, outcome);
  } else {
    count(*stats.block, outcome);
  }

  const uint32_t subject = type.category == Category::launch      ? call.subject
                           : call.scope == WaitScope::sync_stream ? call.stream
                                                                  : call.context;
  const bool syncs = is_sync(call.scope);
  Ref detail = syncs ? 0 : outcome.site;
  if ((outcome.submits || (syncs && outcome.result == 0)) && call.startup_ns == 0) {
    const Ledger& ledger = process_.ledger;
    const Ref cell =
        cells_.record(type, {call.subject, ledger.live(MemoryKind::managed),
                             ledger.live(MemoryKind::pinned), call.start_ns, outcome.duration_ns});
    if (syncs) detail = cell;
  }
  events_.write(CallEvent::pack(type.id, call.correlation, call.start_ns, outcome.duration_ns,
                                CallEvent::outcome_of(outcome.result, call.stream_handle),
                                call.scope, outcome.submits, subject, detail));
  if (type.category == Category::allocate || type.category == Category::free) [[unlikely]] {
    if (outcome.result == 0) record_memory();
  }
}

[[gnu::noinline]] void ThreadRecorder::record_memory() {
  if (call.bytes == 0 || call.captured || !process_.collecting()) return;
  const MemoryTotals& totals = process_.header().memory[static_cast<size_t>(call.memory)];
  events_.write(MemoryEvent{.kind = call.memory,
                            .frees = call.type->category == Category::free,
                            .correlation = call.correlation,
                            .start_ns = call.start_ns,
                            .address = call.address,
                            .bytes = call.bytes,
                            .live = load(totals.live),
                            .live_bytes = load(totals.live_bytes)});
}

// The driver leaves little of this in the processor's caches, so what counts is that the usual path
// is short and straight. All that is not marked otherwise is inlined.
[[gnu::flatten]] void ThreadRecorder::finish(int result, uint64_t end_ns, bool in_place) {
  const Category category = call.type->category;
  const uint64_t duration_ns = end_ns - std::min(end_ns, call.start_ns);
  Outcome outcome{result, duration_ns,
                  category == Category::launch && result == 0 && !call.captured};
  Cause cause = outcome.submits              ? causes.launch(call, duration_ns)
                : result != 0                ? Cause::none
                : category == Category::sync ? causes.sync(call)
                                             : causes.other(call, duration_ns);
  if (call.startup_ns > 0) cause = Cause::startup;
  if (call.in_window) [[likely]] {
    if (in_place && outcome.submits) [[likely]] {
      outcome.site = sites.launch(call, cause, duration_ns);
    } else if ((in_place || call.stack != 0) && CallSites::wants(category, cause, duration_ns)) {
      outcome.site = sites.other(call, cause, duration_ns, causes);
    }
    record(outcome);
  }

  // After the event, so that the collector always finds the call in one place or the other.
  publish(block_->open_call, 0);
  publish(block_->since_ns, end_ns);
  if (is_error(result) && call.in_window) [[unlikely]] {
    process_.count_error(*call.type, result);
  }
  if (--until_sample_ == 0) [[unlikely]] {
    const uint64_t weight = samples_++ < sample_every ? 1 : sample_every;
    until_sample_ = samples_ < sample_every ? 1 : sample_every;
    if (in_place) add(block_->recording_ns, (now_ns() - end_ns) * weight);
  }
}

void ThreadRecorder::learn_work(WorkKind kind, FlatMap<Ref>::Key key) {
  const uint64_t handle = key.first;
  call.subject =
      kind == WorkKind::graph ? names_.graph(handle) : names_.named(kind, kernel_symbol(handle));
  call.first_launch = names_.launched_first(call.subject);
  if (launched_.size() >= max_cached_works) launched_.clear();
  if (call.subject != 0) launched_.insert(key, call.subject);
}

}  // namespace cutrace
