// What format 2 holds, written and read back.
#include "analysis/time_split.hpp"
#include "collect/wait_tracker.hpp"
#include "read/timeline_reader.hpp"
#include "support/clock.hpp"
#include "tests/unit/recorder_fixture.hpp"

namespace cutrace {
namespace {

auto fields_of(const CallEvent& call) {
  return std::tuple(call.start_ns, uint64_t{call.duration_ns}, CallId{call.call}, call.correlation,
                    call.subject, call.site, call.cell, call.outcome, call.device,
                    WaitScope{call.scope}, Drains{call.drains}, bool{call.submits});
}

TEST(CallEvent, EachFieldComesBackAtItsLargestAndTouchesNoOther) {
  const std::function<void(CallEvent&)> changes[] = {
      [](CallEvent& call) { call.start_ns = UINT64_MAX; },
      [](CallEvent& call) { call.duration_ns = CallEvent::longest_ns; },
      [](CallEvent& call) { call.call = max_calls - 1; },
      [](CallEvent& call) { call.correlation = call.subject = UINT32_MAX; },
      [](CallEvent& call) { call.site = call.cell = UINT32_MAX; },
      [](CallEvent& call) { call.outcome = 0xfff; },
      [](CallEvent& call) { call.device = no_device; },
      [](CallEvent& call) { call.scope = WaitScope::sync_event; },
      [](CallEvent& call) { call.drains = Drains::any; },
      [](CallEvent& call) { call.submits = true; }};
  for (const auto& change : changes) {
    CallEvent call;
    call.device = 0;
    change(call);
    const auto words = CallEvent::with_cell(call.packed(), call.cell);
    EXPECT_EQ(fields_of(CallEvent::unpacked(words)), fields_of(call)) << &change - changes;
  }
}

TEST(Records, NoTwoKindsShareANumber) {
  std::set<int> blocks{static_cast<int>(ChunkBlock::type), static_cast<int>(RenumberBlock::type)};
  std::set<int> events{static_cast<int>(event_type<ThreadEvent>)};
  EXPECT_FALSE(TableBlocks::any(
      [&]<typename Block>() { return !blocks.insert(static_cast<int>(Block::type)).second; }));
  EXPECT_FALSE(Events::any([&]<typename Event>() {
    return !events.insert(static_cast<int>(event_type<Event>)).second;
  }));
}

TEST(CallTable, WhatACallDrainsFollowsFromItsRow) {
  const auto drains = [](std::string_view name) {
    const CallRow* row = find_row(name);
    return row != nullptr ? row->type.drains : describe_unlisted_call(name, 1).drains;
  };
  for (const char* name : {"cudaFree", "cuCtxSynchronize", "cudaDeviceReset", "cudaFreeHost"}) {
    EXPECT_EQ(drains(name), Drains::device) << name;
  }
  for (const char* name : {"cudaStreamSynchronize", "cuStreamQuery", "cudaMemcpy", "cuMemcpy2D"}) {
    EXPECT_EQ(drains(name), Drains::stream) << name;
  }
  for (const char* name : {"cudaEventSynchronize", "cuEventQuery"}) {
    EXPECT_EQ(drains(name), Drains::any) << name;
  }
  for (const char* name : {"cudaFreeAsync", "cudaMemcpyAsync", "cuLaunchKernel", "cudaMemset"}) {
    EXPECT_EQ(drains(name), Drains::nothing) << name;
  }
}

TEST_F(RecorderTest, StacksShareTheirCallers) {
  std::vector<NativeFrame> frames(max_native_frames);
  for (uint32_t i = 0; i < frames.size(); ++i) frames[i].offset = i;
  const StackRef python = process.stacks.python(0, "train.py", "step", 7);
  const StackRef first = process.stacks.under(python, process.stacks.native(frames, true));
  const size_t nodes = read().sites.stacks.size();
  frames[0].offset = 1000;
  const StackRef second = process.stacks.under(python, process.stacks.native(frames, false));

  const Capture capture = read();
  EXPECT_EQ(capture.sites.stacks.size(), nodes + 2);
  EXPECT_TRUE(capture.sites.stacks.at(first).in_static_runtime);
  const Stack stack = capture.sites.stacks.at(second);
  EXPECT_EQ(stack.native, frames);
  EXPECT_FALSE(stack.in_static_runtime);
  ASSERT_EQ(stack.python.size(), 1U);
  EXPECT_EQ(capture.text(stack.python[0].file), "train.py");
  EXPECT_EQ(stack.python[0].line, 7U);
}

TEST(FrameTree, RefusesALoopOrAMissingCaller) {
  FrameTree tree;
  EXPECT_FALSE(tree.add(5, FrameNode::of(5, PythonFrame{})));
  EXPECT_FALSE(tree.add(5, FrameNode::of(4, PythonFrame{})));
  EXPECT_TRUE(tree.add(5, FrameNode::of(0, PythonFrame{})));
  EXPECT_FALSE(tree.add(5, FrameNode::of(5, PythonFrame{})));
  EXPECT_TRUE(tree.at(6).python.empty());
}

TEST_F(RecorderTest, WorkHasItsDeviceAndItsLaunchsSite) {
  process.devices.add(3);
  process.coverage.start_collecting(process.account);
  WaitTracker tracker(process, process.account);
  ThreadRecorder& thread = process.threads.acquire(1);
  const Ref kernel = process.works.named(WorkKind::kernel, "fill");
  thread.prepare(row_of(Row::of_cuLaunchKernel).type);
  thread.call.correlation = 9;
  thread.start(100);
  thread.finish(0, 200);
  tracker.advance(
      {{{.device = 3, .correlation = 9, .start_ns = 300, .end_ns = 450, .work = kernel}},
       UINT64_MAX});

  const Capture capture = read();
  const auto& [site, totals] = *capture.sites.calls.begin();
  EXPECT_EQ(totals.device, 3);
  EXPECT_EQ(capture.work(kernel).by_device.at(3).total_ns, 150U);
  FileSource source(path());
  const Timeline only_work = read_timeline(source, capture, {250, 500});
  ASSERT_TRUE(only_work.calls.empty());
  EXPECT_EQ(only_work.gpu.at(0).site, site);
  EXPECT_EQ(read_timeline(source, capture).calls.at(0).device, 3);
}

TEST_F(RecorderTest, TheGpuIsNotIdleWhileItsWorkGoesUnrecorded) {
  process.coverage.start_collecting(process.account);
  process.coverage.fall_back_to_light(process.account, "ended");
  const uint64_t recorded_ns = now_ns() - process.account.header().start_ns;
  process.account.mark_ended(now_ns() + 60'000 * ms);
  const Capture capture = read();
  const TimeSplit split = split_time(capture, {}, totals_of(capture));
  EXPECT_GT(split.span_ns, 60'000 * ms);
  EXPECT_LE(split.gpu_span_ns, recorded_ns);
}

}  // namespace
}  // namespace cutrace
