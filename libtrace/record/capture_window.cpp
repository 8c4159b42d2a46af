#include "record/capture_window.hpp"

#include <algorithm>
#include <utility>

#include "support/clock.hpp"
#include "text/text.hpp"

namespace cutrace {
namespace {

constexpr size_t recent_calls = size_t{1} << 24;
constexpr size_t recent_spans = 4096;

std::string describe(const WindowSettings& settings) {
  if (settings.never) return "never, since kernels were replayed";
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : ", ") + part; };
  if (!settings.range.empty()) add("in NVTX range '" + settings.range + "'");
  if (settings.profiler_api) add("between cudaProfilerStart and cudaProfilerStop");
  if (settings.delay_ns > 0) add("after " + format_duration(settings.delay_ns, {}));
  if (settings.duration_ns > 0) add("for " + format_duration(settings.duration_ns, {}));
  return text;
}

}  // namespace

CaptureWindow::CaptureWindow(Account& run, const WindowSettings& settings)
    : run_(run),
      state_(run.header().window),
      never_(settings.never),
      by_range_(!settings.range.empty()),
      by_profiler_(settings.profiler_api),
      limited_(!describe(settings).empty()),
      from_ns_(settings.delay_ns > 0 ? run.header().start_ns + settings.delay_ns : 0),
      until_ns_(settings.duration_ns > 0
                    ? run.header().start_ns + settings.delay_ns + settings.duration_ns
                    : UINT64_MAX),
      calls_(limited_ ? recent_calls / 64 : 0) {
  if (!limited_) return;
  state_.description = run.writer.intern(describe(settings), Need::essential);
  state_.from_ns = from_ns_;
  state_.until_ns = until_ns_;
  update();
}

void CaptureWindow::begin_span(uint64_t now) {
  if (now >= until_ns_ || spans_written_ == SpanBlock::most_of_a_kind) return;
  ++spans_written_;
  open_span_ = run_.append<SpanBlock>(Need::listing, [&](SpanBlock& span) {
    span = {span.header, SpanKind::recording, 0, std::max(now, from_ns_),
            until_ns_ != UINT64_MAX ? until_ns_ : 0};
  });
}

void CaptureWindow::update() {
  if (!limited_) return;
  const std::lock_guard lock(mutex_);
  const bool open =
      !never_ && (!by_range_ || open_window_ranges > 0) && (!by_profiler_ || profiling_);
  if (open == open_) return;
  const uint64_t now = now_ns();
  if (open) {
    if (spans_.size() == recent_spans) spans_.pop_front();
    spans_.emplace_back(now, UINT64_MAX);
    add(state_.times_opened, 1);
    begin_span(now);
  } else {
    spans_.back().second = now;
    if (SpanBlock* span = std::exchange(open_span_, nullptr))
      store(span->until_ns, std::min(now, until_ns_));
    add(state_.open_ns, state_.time_within(state_.opened_ns, now));
  }
  store(state_.opened_ns, open ? now : 0);
  open_ = open;
}

void CaptureWindow::set_profiling(bool on) {
  profiling_ = on;
  update();
}

bool CaptureWindow::contained(uint64_t time_ns) {
  if (!limited_) return true;
  const std::lock_guard lock(mutex_);
  const auto span = std::partition_point(spans_.begin(), spans_.end(),
                                         [&](const auto& open) { return open.second <= time_ns; });
  return in_time(time_ns) && span != spans_.end() && span->first <= time_ns;
}

std::vector<std::pair<uint64_t, uint64_t>> CaptureWindow::open_since(uint64_t time_ns) {
  std::vector<std::pair<uint64_t, uint64_t>> open;
  const std::lock_guard lock(mutex_);
  for (auto span = spans_.rbegin(); span != spans_.rend() && span->second > time_ns; ++span) {
    open.emplace_back(std::max(span->first, from_ns_), std::min(span->second, until_ns_));
  }
  return open;
}

void CaptureWindow::note_call(uint32_t correlation, bool inside) {
  std::atomic<uint64_t>& word = calls_[correlation % recent_calls / 64];
  const uint64_t bit = uint64_t{1} << correlation % 64;
  if (((word.load() & bit) != 0) != inside) word ^= bit;
}

bool CaptureWindow::had_call(uint32_t correlation) const {
  return !limited_ || (calls_[correlation % recent_calls / 64] >> correlation % 64 & 1) != 0;
}

}  // namespace cutrace
