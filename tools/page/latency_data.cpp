#include "support/ordering.hpp"
#include "tools/common/distribution.hpp"
#include "tools/page/page_data.hpp"

namespace cutrace {
namespace {

// The page's histograms have two bins for each doubling, and its sizes four.
constexpr unsigned bin_bits = 1, size_bits = 2;

struct SizeRow {
  Distribution bytes, latency, own;
};

struct CallLatency {
  std::map<uint64_t, uint64_t> waiting, own;  // by the bin's floor
  std::map<size_t, SizeRow> by_size;
  std::map<uint64_t, uint64_t> kept_own_ns;  // by start; these know of start-up and stalls too

  void add_size(uint64_t bytes, uint64_t duration_ns, uint64_t own_ns) {
    SizeRow& row = by_size[log_linear_bucket(bytes, size_bits)];
    row.bytes.add(bytes);
    row.latency.add(duration_ns);
    row.own.add(own_ns);
  }
};

uint64_t bin_floor(uint64_t ns) {
  return log_linear_floor(log_linear_bucket(ns, bin_bits), bin_bits);
}

// The bytes that each call allocated, freed or moved.
class CallSizes {
 public:
  explicit CallSizes(const Timeline& timeline) {
    sizes_.reserve(timeline.memory.size() + timeline.gpu.size());
    for (const MemoryEvent& change : timeline.memory)
      sizes_.push_back({change.correlation, change.bytes});
    for (const GpuEvent& work : timeline.gpu) {
      if (work.bytes > 0) sizes_.push_back({work.correlation, work.bytes});
    }
    order_by(sizes_.begin(), sizes_.end(), &Size::correlation);
  }

  std::optional<uint64_t> of(const CallEvent& call) const {
    std::optional<uint64_t> bytes;
    auto size = std::ranges::lower_bound(sizes_, call.correlation, {}, &Size::correlation);
    for (; size != sizes_.end() && size->correlation == call.correlation; ++size)
      bytes = bytes.value_or(0) + size->bytes;
    return bytes;
  }

 private:
  struct Size {
    uint32_t correlation;
    uint64_t bytes;
  };

  std::vector<Size> sizes_;
};

}  // namespace

Json latency_json(const Analysis& analysis, const EventWaits& waits) {
  const Capture& capture = analysis.capture;
  std::map<const Operation*, CallLatency> latencies;
  for (const Operation& operation : analysis.operations) {
    for (const SlowCallDetail& slow : slow_calls(capture, operation)) {
      if (slow.own_ns) latencies[&operation].kept_own_ns[slow.call.start_ns] = *slow.own_ns;
    }
  }
  const CallSizes sizes(*analysis.timeline);
  for (const TimedCall& call : analysis.timeline->calls) {
    if (call.correlation == 0) continue;
    CallLatency& latency = latencies[&analysis.operation_of(call.call)];
    const uint64_t wait_ns = waits.of(call).wait_ns;
    const auto kept = latency.kept_own_ns.find(call.start_ns);
    const uint64_t own_ns =
        kept != latency.kept_own_ns.end() ? kept->second : minus(call.duration_ns, wait_ns);
    if (wait_ns > 0) ++latency.waiting[bin_floor(wait_ns)];
    ++latency.own[bin_floor(own_ns)];
    if (const auto bytes = sizes.of(call)) latency.add_size(*bytes, call.duration_ns, own_ns);
  }

  return array_of(analysis.operations, [&](const Operation& operation) {
    CallLatency& latency = latencies[&operation];
    const bool only_slowest = latency.by_size.empty();
    for (const auto& [call, wait, own_ns] : slow_calls(capture, operation)) {
      if (only_slowest && call.bytes > 0) {
        latency.add_size(call.bytes, call.duration_ns, own_ns.value_or(call.duration_ns));
      }
    }
    std::map<uint64_t, uint64_t> whole;
    for (size_t i = 0; i < Histogram::size; ++i) {
      const uint64_t count = operation.figures.histogram.counts[i];
      if (count > 0) whole[bin_floor(Histogram::from(i))] += count;
    }
    return Json{{"whole", whole},
                {"waiting", latency.waiting},
                {"own", latency.own},
                {"only_slowest", only_slowest},
                {"by_size", array_of(latency.by_size, [&](const auto& entry) {
                   const SizeRow& row = entry.second;
                   return Json{{"bytes", row.bytes.quantile(0.5)},
                               {"count", row.bytes.count},
                               {"p50_ns", row.latency.quantile(0.5)},
                               {"own_ns", known_if(!latency.own.empty(), row.own.quantile(0.5))}};
                 })}};
  });
}

}  // namespace cutrace
