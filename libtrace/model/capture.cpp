#include "model/capture.hpp"

#include <algorithm>

namespace cutrace {
namespace {

template <typename Entry>
void keep_slowest(std::vector<Entry>& kept, const std::vector<Entry>& more) {
  kept.insert(kept.end(), more.begin(), more.end());
  std::erase_if(kept, [](const Entry& entry) { return entry.duration_ns == 0; });
  std::stable_sort(kept.begin(), kept.end(),
                   [](const Entry& a, const Entry& b) { return a.duration_ns > b.duration_ns; });
  kept.resize(std::min(kept.size(), kept_slow_calls));
}

}  // namespace

void CallFigures::merge(const CallFigures& other) {
  count += other.count;
  errors += other.errors;
  total_ns += other.total_ns;
  min_ns = std::min(min_ns, other.min_ns);
  max_ns = std::max(max_ns, other.max_ns);
  startup_ns += other.startup_ns;
  records_expected += other.records_expected;
  total_squares += other.total_squares;
  histogram.merge(other.histogram);
  for (const auto& [name, times] : other.errors_by_name) errors_by_name[name] += times;
  keep_slowest(slowest, other.slowest);

  wait_ns += other.wait_ns;
  blocked_calls += other.blocked_calls;
  blocked_total_ns += other.blocked_total_ns;
  blocked_wait_ns += other.blocked_wait_ns;
  stalls += other.stalls;
  keep_slowest(slowest_waits, other.slowest_waits);
  for (const auto& [work, culprit] : other.culprits) {
    culprits[work].time_ns += culprit.time_ns;
    culprits[work].calls += culprit.calls;
  }
}

uint64_t CallFigures::quantile(double fraction) const {
  const auto samples = static_cast<double>(count);
  if (fraction * samples > samples - 1) return max_ns;
  return std::min(std::max(histogram.quantile(fraction), min_ns), max_ns);
}

std::string_view Capture::text(Ref ref, size_t limit) const {
  const std::string* found = find_in(*strings, ref);
  return found != nullptr ? std::string_view(*found).substr(0, limit) : std::string_view();
}

const Device* Capture::device(int64_t ordinal) const {
  constexpr size_t most_searched = 256;
  for (size_t i = 0; i < std::min(devices.size(), most_searched); ++i) {
    if (devices[i].block.ordinal == ordinal) return &devices[i];
  }
  return nullptr;
}

std::optional<uint64_t> Capture::gpu_busy_ns() const {
  const auto has_run = [](const auto& work) { return work.second.total_ns > 0; };
  const bool is_known = header.gpu_busy_ns > 0 || std::none_of(works.begin(), works.end(), has_run);
  return has_gpu_records() && is_known ? std::optional(header.gpu_busy_ns) : std::nullopt;
}

std::optional<uint64_t> Capture::gpu_records_end_ns() const {
  for (const SpanBlock& span : rows<SpanBlock>()) {
    if (span.kind == SpanKind::gpu_records && span.until_ns != 0) return span.until_ns;
  }
  return std::nullopt;
}

std::string_view Capture::call_name(CallId id) const {
  const auto found = calls.find(id);
  return found == calls.end() ? "(unnamed call)" : found->second.name;
}

const Work& Capture::work(Ref ref) const {
  // Leaked, because the exit summary may run after static destructors.
  static const Work* const unnamed = [] {
    auto* placeholder = new Work{};
    placeholder->name = "(unnamed)";
    return placeholder;
  }();
  const auto found = works.find(ref);
  return found == works.end() ? *unnamed : found->second;
}

}  // namespace cutrace
