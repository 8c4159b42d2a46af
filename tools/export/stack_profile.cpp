#include "tools/export/stack_profile.hpp"

#include "analysis/tensors.hpp"
#include "summary/budget_words.hpp"
#include "summary/sections.hpp"
#include "tools/common/event_stacks.hpp"
#include "tools/common/kernel_lines.hpp"

namespace cutrace {
namespace {

enum MeasureIndex : size_t { of_gpu, of_idle, of_memory, of_peak };

constexpr size_t name_columns = 200;

std::vector<ProfileFrame> callers_of(const Analysis& analysis, StackRef stack) {
  std::vector<ProfileFrame> frames;
  for (const Frame& frame : frames_in_order(analysis.locator, stack)) {
    const bool has_line = !frame.file.empty();
    frames.push_back(
        {printable(frame.function.empty() ? frame.text()
                                          : shorten_name(frame.function, name_columns)),
         printable(frame.file), frame.line, has_line ? printable(frame.text()) : ""});
  }
  std::ranges::reverse(frames);
  return frames;
}

// Time between two calls belongs to the callers that they share, and to neither's own line.
std::vector<ProfileFrame> frames_of_row(const Analysis& analysis, const BudgetKey& key) {
  std::vector<ProfileFrame> frames = callers_of(analysis, key.stack);
  if (key.after != 0) {
    if (!frames.empty()) frames.pop_back();
    frames.erase(std::ranges::mismatch(frames, callers_of(analysis, key.after)).in1, frames.end());
    const std::string between = place_text(place_of(analysis.locator, key.stack, key.after));
    if (!between.empty()) frames.push_back({printable(between)});
  }
  const bool has_work = key.spent == Spent::busy && key.work != 0;
  frames.push_back(
      {has_work ? printable(analysis.names.of(analysis.capture.work(key.work).name, name_columns))
       : key.spent == Spent::busy ? "GPU work"
                                  : "idle: " + std::string(name_of(key.spent))});
  return frames;
}

// A kernel's time is shared among its lines as its samples are.
void visit_by_line(WeightedStack stack, std::span<const KernelLine> lines,
                   const std::function<void(const WeightedStack&)>& visit) {
  const auto whole = static_cast<long double>(stack.weight);
  uint64_t samples = 0, given = 0;
  stack.frames.emplace_back();
  for (const KernelLine& line : lines) {
    samples = std::min(samples + line.samples, line.kernel_samples);
    const auto until = static_cast<uint64_t>(
        whole * (static_cast<long double>(samples) / std::max(line.kernel_samples, uint64_t{1})));
    stack.weight = minus(until, std::exchange(given, until));
    stack.frames.back() = {printable(line.site()), printable(line.file),
                           line.file.empty() ? 0 : static_cast<uint32_t>(line.line)};
    if (stack.weight > 0) visit(stack);
  }
}

}  // namespace

void each_stack(const Analysis& analysis, const Measures& wanted,
                const std::function<void(const WeightedStack&)>& visit) {
  const Capture& capture = analysis.capture;
  std::map<Ref, std::vector<KernelLine>> lines;
  for (const KernelLine& line : kernel_lines(capture)) lines[line.work].push_back(line);
  for (const auto& [key, count, time_ns] :
       analysis.budget ? std::span(analysis.budget->rows) : std::span<const BudgetRow>()) {
    const size_t measure = key.spent == Spent::busy ? of_gpu : of_idle;
    if (!wanted[measure]) continue;
    const WeightedStack stack{frames_of_row(analysis, key), measure, time_ns, key.device,
                              capture.text(key.range)};
    measure == of_gpu&& lines.contains(key.work) ? visit_by_line(stack, lines[key.work], visit)
                                                 : visit(stack);
  }
  const auto add_memory = [&](size_t measure, uint64_t bytes, Where where, DeviceId device,
                              std::string what) {
    if (!wanted[measure] || bytes == 0) return;
    std::vector<ProfileFrame> frames = callers_of(analysis, where.stack);
    frames.push_back({std::move(what)});
    visit({std::move(frames), measure, bytes, device, capture.text(where.range)});
  };
  for (const auto& [ref, site] : capture.sites.allocations) {
    const AllocationSiteBlock& block = site.block;
    if (fills_tensor_cache(capture, block.stack)) continue;
    add_memory(of_memory, block.totals.live_bytes, {block.stack, block.range},
               analysis.gpu_of(no_device), std::string(memory_kind_name(block.kind)) + " memory");
  }
  for (const TensorRow& row : tensor_stacks(capture)) {
    add_memory(of_memory, row.live.bytes, row.where, row.device, "tensors");
    add_memory(of_peak, row.at_peak.bytes, row.where, row.device, "tensors");
  }
  for (const TensorCacheBlock& cache : capture.rows<TensorCacheBlock>()) {
    add_memory(of_memory, minus(cache.reserved_bytes, cache.totals.live_bytes), {}, cache.device,
               "unused in PyTorch's cache");
  }
}

}  // namespace cutrace
