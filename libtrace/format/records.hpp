// Every kind of record. To add one, define its struct with a type number of its own, and name it
// here. A reader then has its blocks in `Capture::rows`, and its events in `Timeline::all`.
#pragma once

#include <tuple>
#include <vector>

#include "format/budget_layout.hpp"
#include "format/call_layout.hpp"
#include "format/card_layout.hpp"
#include "format/collective_layout.hpp"
#include "format/debug_layout.hpp"
#include "format/event_layout.hpp"
#include "format/failure_layout.hpp"
#include "format/gpu_layout.hpp"
#include "format/holding_layout.hpp"
#include "format/kernel_layout.hpp"
#include "format/kernel_line_layout.hpp"
#include "format/probe_layout.hpp"
#include "format/site_layout.hpp"

namespace cutrace {

template <typename... Records>
struct RecordList {
  // Calls `step.operator()<Record>()` for each, until one returns true.
  template <typename Step>
  static constexpr bool any(Step&& step) {
    return (step.template operator()<Records>() || ...);
  }

  template <template <typename> typename Wrap>
  using Vectors = std::tuple<std::vector<Wrap<Records>>...>;
};

using TableBlocks =
    RecordList<StringBlock, CallBlock, ThreadBlock, CallStatsBlock, ErrorCountBlock, WorkBlock,
               RunsBlock, CallWaitsBlock, CulpritBlock, LiveCellBlock, LiveOwnCostBlock,
               DeviceBlock, BusyBlock, LinkBlock, SpanBlock, ModuleBlock, FramesBlock, LinesBlock,
               SiteBlock, AllocationSiteBlock, AllocationPageBlock, LiveSeriesBlock, RangeBlock,
               PagingBlock, ShapeBlock, LaunchesBlock, GreenContextBlock, CountersBlock,
               SamplerBlock, BudgetBlock, BudgetRowsBlock, GpuTimeBlock, StepsBlock, DebugBlock,
               ProbeBlock, HeldSiteBlock, TensorCacheBlock, OutOfMemoryBlock, FaultBlock,
               CommunicatorBlock, CollectiveSiteBlock, CardBlock, CardSliceBlock, KernelLineBlock,
               KernelSamplingBlock>;

using Events = RecordList<CallEvent, GpuEvent, RangeEvent, MemoryEvent, PagingEvent, SampleEvent,
                          ProbeEvent, CollectiveEvent>;

constexpr bool is_table(BlockType type) {
  return TableBlocks::any([&]<typename Block>() { return Block::type == type; });
}

template <typename Event>
inline constexpr EventType event_type = Event{}.head.type;
template <>
inline constexpr EventType event_type<CallEvent> = CallEvent::type;

}  // namespace cutrace
