// Whose NVTX range the work of PyTorch's autograd thread belongs to.
#include "analysis/range_times.hpp"

#include <gtest/gtest.h>

namespace cutrace {
namespace {

class BackwardPass : public testing::Test {
 protected:
  static constexpr uint32_t trainer = 1, autograd = 2, loader = 3;
  static constexpr Ref file = 1, function = 2, backward = 3, load = 4, autograd_site = 5;

  BackwardPass() {
    capture.strings = std::make_unique<std::map<Ref, std::string>>(std::map<Ref, std::string>{
        {file, "/env/site-packages/torch/autograd/graph.py"}, {function, "_engine_run_backward"}});
    capture.header.pid = trainer;
    capture.sites.stacks.add(1, Stack{{}, {{file, function, 10}}});
    capture.sites.calls[autograd_site].stack = 1;
  }

  // Each piece of work begins 10 ns after its call, and takes 20 ns.
  void submit(uint32_t tid, uint64_t at_ns, WorkKind kind = WorkKind::kernel) {
    timeline.submitters.push_back(static_cast<uint32_t>(timeline.calls.size()));
    TimedCall& call = timeline.calls.emplace_back();
    call.start_ns = at_ns;
    call.site = tid == autograd ? autograd_site : 0;
    call.tid = tid;
    timeline.gpu.push_back({.start_ns = at_ns + 10, .end_ns = at_ns + 30, .kind = kind});
  }

  void add_range(uint32_t tid, Ref name, uint64_t start_ns, uint64_t end_ns) {
    std::get<std::vector<TimedRange>>(timeline.plain_events)
        .push_back({RangeEvent{.name = name, .start_ns = start_ns, .end_ns = end_ns}, tid});
  }

  // Its busy time and its idle time.
  std::pair<uint64_t, uint64_t> times_of(Ref name) {
    Facts facts(capture);
    facts.timeline = facts.whole = &timeline;
    const RangeTimes times = range_times(facts).at({name, RangeStyle::push_pop});
    return {times.gpu_ns, times.idle_ns};
  }

  Capture capture;
  Timeline timeline;
};

TEST_F(BackwardPass, BelongsToTheThreadThatWaitsForItAndNoOther) {
  submit(trainer, 0);
  submit(loader, 100, WorkKind::copy);
  submit(autograd, 200);
  submit(loader, 300);
  submit(autograd, 400);
  submit(trainer, 500);
  add_range(trainer, backward, 50, 450);
  add_range(loader, load, 50, 450);
  using Times = std::pair<uint64_t, uint64_t>;
  // The trainer's last gap and the loader's first lie only partly in their ranges.
  EXPECT_EQ(times_of(backward), Times(2 * 20, 2 * 80 + 20));
  EXPECT_EQ(times_of(load), Times(2 * 20, 60 + 80));
}

}  // namespace
}  // namespace cutrace
