#include "collect/paging_tracker.hpp"

#include <algorithm>

#include "support/ordering.hpp"

namespace cutrace {
namespace {

// These records come from the driver by a way of their own, later than those of kernels.
constexpr uint64_t patience_ns = 200'000'000;

// One fault takes longer than this, so a shorter kernel had none.
constexpr uint64_t min_run_ns = 20'000;

constexpr ptrdiff_t max_held = 1 << 17;
constexpr size_t max_spans = size_t{1} << 18;
constexpr ptrdiff_t max_concurrent_runs = 128;
constexpr uint64_t page_bytes = 4096;

}  // namespace

void PagingTracker::add_work(const GpuEvent& work, bool in_window) {
  if (work.kind <= WorkKind::graph && work.end_ns - work.start_ns >= min_run_ns) {
    runs_.push_back({work.start_ns, work.end_ns, work.work, work.device, in_window});
  }
}

void PagingTracker::add_span(const ManagedSpan& span) {
  if (const Span* covering = span_at(span.address);
      covering && covering->address < span.address &&
      span.address - covering->address < covering->bytes) {
    spans_.erase(covering->address);
  }
  spans_.erase(spans_.lower_bound(span.address), spans_.lower_bound(span.address + span.bytes));
  if (spans_.size() < max_spans) spans_.emplace(span.address, Span{span});
}

// A record gives the address of a page, which may begin before the allocation does.
PagingTracker::Span* PagingTracker::span_at(uint64_t address) {
  const auto after = spans_.upper_bound(address);
  if (after != spans_.begin()) {
    Span& before = std::prev(after)->second;
    if (address - before.address < before.bytes) return &before;
  }
  return after != spans_.end() && after->first - address < page_bytes ? &after->second : nullptr;
}

// Of kernels that run side by side, the one that began last.
PagingTracker::Run* PagingTracker::run_at(uint64_t time_ns, DeviceId device) {
  const auto after = std::partition_point(runs_.begin(), runs_.end(),
                                          [&](const Run& run) { return run.start_ns <= time_ns; });
  for (auto run = after; run != runs_.begin() && after - run < max_concurrent_runs;) {
    if ((--run)->end_ns >= time_ns && may_be_same(run->device, device)) return &*run;
  }
  return nullptr;
}

PagingFigures* PagingTracker::figures(Ref site, Ref work, DeviceId device) {
  auto* block =
      account_.collected<PagingBlock>({site, work, device}, Need::detail, [&](auto& fresh) {
        fresh = {fresh.header, site, work, {}, device};
      });
  return block != nullptr ? &block->figures : nullptr;
}

void PagingTracker::take_move(const PagingEvent& record, Span* span, PagingFigures& into) {
  const bool to_host = record.kind == PagingEvent::to_host;
  const bool from_peer = record.kind == PagingEvent::from_peer;
  add(to_host     ? into.to_host_bytes
      : from_peer ? into.from_peer_bytes
                  : into.to_device_bytes,
      record.amount);
  add(to_host     ? into.to_host_ns
      : from_peer ? into.from_peer_ns
                  : into.to_device_ns,
      record.end_ns - record.start_ns);
  if (span == nullptr) return;
  // Parts of one buffer that go from the host to several GPUs have not turned round.
  const DeviceId place = to_host ? no_device : record.device;
  if (!span->place) {
    add(into.touched, 1);
    add(into.touched_bytes, span->bytes);
  } else if (from_peer ? *span->place != place : to_host != (*span->place == no_device)) {
    add(into.turns, 1);
  }
  span->place = place;
  span->last_device = record.device;
}

void PagingTracker::take(const PagingEvent& record) {
  const bool by_kernel =
      record.kind == PagingEvent::gpu_fault ||
      (record.is_migration() && record.kind != PagingEvent::to_host && !record.requested);
  Run* run = by_kernel
                 ? run_at(record.start_ns + (record.end_ns - record.start_ns) / 2, record.device)
                 : nullptr;
  if (!(run != nullptr ? run->in_window : process_.window.contained(record.start_ns))) return;
  Span* span = span_at(record.address);
  const Ref site = span != nullptr ? span->site : 0;
  // The host faults on what a GPU had taken.
  const bool is_on_host = record.kind == PagingEvent::cpu_fault && span != nullptr;
  PagingFigures* into = figures(site, run != nullptr ? run->work : 0,
                                run != nullptr ? run->device
                                : is_on_host   ? span->last_device
                                               : record.device);
  if (into == nullptr) return;
  if (record.kind == PagingEvent::cpu_fault) return add(into->cpu_faults, 1);
  if (record.kind != PagingEvent::gpu_fault) return take_move(record, span, *into);

  uint64_t fault_ns = record.end_ns - record.start_ns;
  if (run != nullptr) {
    const uint64_t from_ns = std::max({record.start_ns, run->start_ns, run->faulted_until_ns});
    run->faulted_until_ns = std::max(from_ns, std::min(record.end_ns, run->end_ns));
    fault_ns = run->faulted_until_ns - from_ns;
    run->fault_ns[site] += fault_ns;
  }
  add(into->gpu_faults, record.amount);
  add(into->fault_ns, fault_ns);
}

// The run itself is put down to the site that it faulted on longest.
void PagingTracker::close(const Run& run) {
  uint64_t total_ns = 0;
  for (const auto& [site, fault_ns] : run.fault_ns) total_ns += fault_ns;
  if (2 * total_ns < run.end_ns - run.start_ns) return;
  const auto longest = std::max_element(run.fault_ns.begin(), run.fault_ns.end(),
                                        [](auto& a, auto& b) { return a.second < b.second; });
  for (const auto& [site, fault_ns] : run.fault_ns) {
    PagingFigures& into = *figures(site, run.work, run.device);
    add(into.bound_fault_ns, fault_ns);
    if (site != longest->first) continue;
    add(into.bound_runs, 1);
    add(into.bound_run_ns, run.end_ns - run.start_ns);
  }
}

void PagingTracker::advance(const std::vector<PagingEvent>& arrived, uint64_t complete_until_ns) {
  const std::vector<ManagedSpan> made =
      account_.is_whole_run() ? process_.ledger.take_managed() : std::vector<ManagedSpan>();
  new_spans_.insert(new_spans_.end(), made.begin(), made.end());
  records_.insert(records_.end(), arrived.begin(), arrived.end());
  order_by(new_spans_.begin(), new_spans_.end(), &ManagedSpan::made_ns);
  order_by(records_.begin(), records_.end(), &PagingEvent::start_ns);
  order_by(runs_.begin(), runs_.end(), &Run::start_ns);

  const uint64_t horizon_ns = complete_until_ns - std::min(complete_until_ns, patience_ns);
  auto span = new_spans_.begin();
  const auto add_spans_until = [&](uint64_t time_ns) {
    for (; span != new_spans_.end() &&
           (span->made_ns <= time_ns || new_spans_.end() - span > max_held);
         ++span) {
      add_span(*span);
    }
  };
  auto record = records_.begin();
  for (; record != records_.end() &&
         (record->start_ns < horizon_ns || records_.end() - record > max_held);
       ++record) {
    add_spans_until(record->start_ns);
    take(*record);
  }
  add_spans_until(horizon_ns);
  records_.erase(records_.begin(), record);
  new_spans_.erase(new_spans_.begin(), span);

  ptrdiff_t excess = std::ssize(runs_) - max_held;
  std::erase_if(runs_, [&](const Run& run) {
    if (excess-- <= 0 && run.end_ns >= horizon_ns) return false;
    close(run);
    return true;
  });
}

}  // namespace cutrace
