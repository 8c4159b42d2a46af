#pragma once

#include <optional>
#include <vector>

#include "model/capture.hpp"
#include "support/minus.hpp"

namespace cutrace {

// The calls that do one thing: cudaFree and cuMemFree are one operation.
struct Operation {
  std::string_view name;          // the runtime's if it was seen; else the most used driver call's
  std::string_view runtime_name;  // empty if no runtime call stands for it
  Category category = Category::other;
  std::vector<std::pair<std::string_view, uint64_t>> seen_as;  // each name, with its count
  std::vector<CallId> calls;
  CallFigures figures;

  // The same whichever way the call was seen.
  std::string_view key() const { return runtime_name.empty() ? name : runtime_name; }
  bool is_called(std::string_view any_name) const;
};

// Longest in total first.
std::vector<Operation> operations_of(const Capture& capture);

// One of the slowest calls. `wait` is missing where there were no GPU records to judge by.
struct SlowCallDetail {
  KeptCall call{};
  std::optional<KeptWait> wait;
  std::optional<uint64_t> own_ns;  // less waiting, start-up and stalls
};

// Longest first.
std::vector<SlowCallDetail> slow_calls(const Capture& capture, const Operation& operation);

// The longest call that was no first use, less the tracer's time in it, if it was kept.
std::optional<uint64_t> warm_max(const Capture& capture, const Operation& operation);

// The work that an operation's blocked calls waited for, longest first.
std::vector<std::pair<Ref, Culprit>> ranked_culprits(const CallFigures& figures);

struct RunTotals {
  uint64_t duration_ns = 0;  // from the first CUDA call to the last thing known
  uint64_t startup_ns = 0;
  uint64_t launches_without_record = 0;
  uint64_t dropped = 0;  // calls and GPU records that are in no figure
};

RunTotals totals_of(const Capture& capture);

// Of one kind, those that ran, longest in total first.
std::vector<const Work*> works_of(const Capture& capture, std::initializer_list<WorkKind> kinds);

// Its runs on one GPU, or for `no_device` all of them.
RunFigures runs_on(const Work& work, DeviceId device);

struct RangeRow : RangeFigures {
  std::string_view name;
  RangeStyle style = RangeStyle::push_pop;
};

// Longest in total first.
std::vector<RangeRow> ranked_ranges(const Capture& capture);

}  // namespace cutrace
