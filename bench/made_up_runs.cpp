#include "bench/made_up_runs.hpp"

#include <optional>
#include <random>
#include <utility>

#include "collect/estimate_tracker.hpp"
#include "collect/wait_tracker.hpp"

namespace cutrace {
namespace {

// Its clock begins in the past, since the budget never runs ahead of the real one.
class MadeUpRun {
 public:
  MadeUpRun(Recorder& process, Mode mode)
      : process_(process), timed_(process.ring, process.account) {
    store(process.account.header().start_ns, time_ns);
    if (mode == Mode::light) {
      auto* probe = process.account.append<ProbeBlock>(Need::essential, [](ProbeBlock&) {});
      process.writer.set_flag(flag_estimated);
      process.probe.turn_on(*probe);
      estimates_.emplace(process, *probe);
      return;
    }
    process.coverage.start_collecting(process.account);
    tracker_.emplace(process, process.account);
  }

  bool has_room() const {
    constexpr size_t chunks_in_a_step = 8, bytes_in_a_record = sizeof(GpuEvent) + 1;
    const size_t unwritten = batch_.work.size() * bytes_in_a_record / ChunkBlock::capacity;
    return process_.ring.size() + unwritten + chunks_in_a_step < process_.writer.max_chunks();
  }

  // The caller may add to `thread.call` before `finish`.
  void begin(ThreadRecorder& thread, Row row, StackRef stack) {
    thread.prepare(row_of(row).type);
    thread.start(time_ns);
    thread.call.correlation = tracker_ ? ++correlation_ : 0;
    thread.call.stack = stack;
  }
  void finish(ThreadRecorder& thread, uint64_t duration_ns) {
    thread.finish(0, time_ns += duration_ns, thread.call.stack == 0);
    latest_ = {
        .thread = thread.id(), .start_ns = thread.call.start_ns, .device = thread.call.device};
  }

  // Of the latest call.
  void submit(GpuEvent work, uint64_t duration_ns) {
    uint64_t& free_ns = streams_free_ns_.at(work.stream);
    work.stream_kind = StreamKind::non_blocking;
    work.correlation = correlation_;
    work.start_ns = std::max(time_ns, free_ns);
    work.end_ns = free_ns = work.start_ns + duration_ns;
    if (tracker_) return batch_.work.push_back(work);
    if (++submitted_ % 251 != 0) return;
    latest_.reached_ns = work.start_ns;
    latest_.end_ns = work.end_ns;
    latest_.ran_ns = duration_ns;
    timed_.write(latest_);
  }

  uint64_t backlog_ns() const {
    return std::max(std::ranges::max(streams_free_ns_), time_ns) - time_ns;
  }

  void sync(ThreadRecorder& thread, StackRef stack) {
    constexpr size_t records_in_a_flush = 20'000;
    begin(thread, Row::of_cuCtxSynchronize, stack);
    finish(thread, backlog_ns() + 5000);
    batch_.complete_until_ns = time_ns;
    if (estimates_) estimates_->advance(time_ns, false);
    if (tracker_ && batch_.work.size() >= records_in_a_flush)
      tracker_->advance(std::exchange(batch_, {}));
  }

  void end() {
    if (tracker_) tracker_->advance(batch_);
    if (estimates_) estimates_->advance(time_ns, true);
    process_.account.mark_ended(time_ns);
  }

  Ref shape(uint32_t blocks) {
    return process_.shapes.intern(process_.account,
                                  {{blocks, 1, 1}, {128, 1, 1}, {}, 32, 0, 0, 0, 0});
  }

  uint64_t time_ns = 1'000'000;

 private:
  Recorder& process_;
  std::optional<WaitTracker> tracker_;
  std::optional<EstimateTracker> estimates_;
  EventWriter timed_;
  ProbeEvent latest_{};
  uint64_t submitted_ = 0;
  GpuRecords batch_;
  uint32_t correlation_ = 0;
  std::array<uint64_t, 3> streams_free_ns_{};
};

class Training {
 public:
  Training(Recorder& process, Mode mode)
      : process_(process),
        run_(process, mode),
        main_(process.threads.acquire(1)),
        autograd_(process.threads.acquire(2)),
        samples_(process.ring, process.account) {
    process.account.append<SamplerBlock>(Need::essential, [](SamplerBlock&) {});
    for (uint32_t i = 0; i < layers * launches_in_layer; ++i) {
      const std::string kernel = "void at::native::elementwise_kernel<128, 4, at::native::Functor" +
                                 std::to_string(below(600)) + "<float, c10::BFloat16>>(int, char*)";
      launches_.push_back({new_stack(i), process.works.named(WorkKind::kernel, kernel),
                           run_.shape(32 << below(6)), 2000 + below(i < 1000 ? 80'000 : 6000)});
    }
    for (uint32_t i = 0; i < layers; ++i) layer_names_.push_back({"layer " + std::to_string(i)});
    for (uint32_t i = 0; i < host_stack_count; ++i) host_stacks_.push_back(new_stack(below(2000)));
  }

  void run() {
    while (run_.has_room()) step();
    run_.end();
  }

 private:
  static constexpr uint32_t layers = 80, launches_in_layer = 25;
  static constexpr uint32_t sample_ns = 1'000'000, host_stack_count = 5000;

  struct Launch {
    StackRef stack;
    Ref kernel, shape;
    uint64_t duration_ns;
  };

  uint32_t below(uint32_t limit) { return static_cast<uint32_t>(random_() % limit); }

  // 30 Python frames, and 24 native ones that lie in this program's code.
  StackRef new_stack(uint32_t launch) {
    StackRef python = 0;
    for (uint32_t depth = 0; depth < 30; ++depth) {
      const std::string name = "block" + std::to_string(depth);
      const uint32_t line = depth < 20 ? 0 : depth < 28 ? launch / launches_in_layer : below(400);
      python = process_.stacks.python(python, "/project/model/" + name + ".py", name, line + 1);
    }
    const void* code = reinterpret_cast<const void*>(&make_up_training);
    const Module own = module_at(code);
    const auto offset = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(code) - own.bias);
    std::vector<NativeFrame> frames(24);
    for (NativeFrame& frame : frames) frame = {process_.stacks.module(own), offset + below(20'000)};
    return process_.stacks.under(python, process_.stacks.native(frames, false));
  }

  // The samples are spread over that many stacks.
  void work_on_host(const ThreadRecorder& thread, uint64_t duration_ns,
                    uint32_t stacks = host_stack_count) {
    run_.time_ns += duration_ns;
    for (; sampled_ns_ < run_.time_ns; sampled_ns_ += sample_ns) {
      for (const uint32_t tid : {1U, 2U, 3U}) {
        samples_.write(
            SampleEvent{.state = tid == thread.id() ? Spent::host_work : Spent::host_blocked,
                        .flags = SampleEvent::in_python,
                        .thread = tid,
                        .start_ns = sampled_ns_,
                        .end_ns = sampled_ns_,
                        .stack = host_stacks_[below(stacks)],
                        .reach_ns = sample_ns});
      }
    }
  }

  void upload(StackRef stack) {
    const uint64_t bytes = uint64_t{4096} << below(8);
    run_.begin(main_, Row::of_cuMemcpyHtoDAsync, stack);
    main_.call.bytes = bytes;
    run_.finish(main_, 12'000);
    run_.submit({.bytes = bytes,
                 .work = process_.works.copy(CopyDirection::host_to_device),
                 .stream = 2,
                 .kind = WorkKind::copy,
                 .from = MemoryPlace::pinned,
                 .to = MemoryPlace::device},
                2000 + bytes / 20);
  }

  void read_back(StackRef stack) {
    constexpr uint64_t bytes = sizeof(float);
    run_.begin(main_, Row::of_cuMemcpyDtoH, stack);
    main_.call.bytes = bytes;
    main_.call.copy = {.to = 1, .seen = true};
    run_.time_ns += run_.backlog_ns();
    run_.submit({.bytes = bytes,
                 .work = process_.works.copy(CopyDirection::device_to_host),
                 .kind = WorkKind::copy,
                 .from = MemoryPlace::device,
                 .to = MemoryPlace::pageable},
                2000);
    run_.finish(main_, 8000);
  }

  void allocate_and_free(StackRef stack) {
    constexpr uint64_t address = 1 << 30;
    const Allocation allocation = process_.ledger.add(
        address, {.bytes = uint64_t{512} << below(12)},
        {.stack = stack, .call = row_of(Row::of_cuMemAllocAsync).type.id, .time_ns = run_.time_ns});
    for (const Row row : {Row::of_cuMemAllocAsync, Row::of_cuMemFreeAsync}) {
      run_.begin(main_, row, stack);
      if (row == Row::of_cuMemFreeAsync) process_.ledger.remove(address, run_.time_ns);
      main_.call.address = address;
      main_.call.bytes = allocation.bytes;
      main_.call.subject = allocation.in_run.site;
      run_.finish(main_, 3000);
    }
  }

  void layer(ThreadRecorder& thread, uint32_t index) {
    const RangeName& range = layer_names_[index];
    const uint64_t start_ns = run_.time_ns;
    const auto launches = std::span(launches_).subspan(size_t{index} * launches_in_layer);
    pushed_range = &range;
    for (const Launch& launch : launches.first(launches_in_layer)) {
      work_on_host(thread, 2000 + below(8000));
      run_.begin(thread, Row::of_cuLaunchKernel, launch.stack);
      thread.call.subject = launch.kernel;
      run_.finish(thread, 10'000 + below(2000));  // so that it has its stack in `light` too
      run_.submit({.work = launch.kernel, .stream = index % 2, .detail = launch.shape},
                  launch.duration_ns + below(500));
    }
    run_.begin(thread, Row::of_cuEventRecord, launches.front().stack);
    run_.finish(thread, 1500);
    pushed_range = nullptr;
    thread.count_range(RangeStyle::push_pop, range, start_ns, run_.time_ns);
  }

  void step() {
    const uint64_t start_ns = run_.time_ns;
    work_on_host(main_, 15'000'000 + below(5'000'000), 3);
    for (uint32_t index = 0; index < layers; ++index) {
      const bool is_forward = index < layers / 2;
      if (is_forward) {
        upload(host_stacks_[index]);
        allocate_and_free(host_stacks_[layers + index]);
      }
      layer(is_forward ? main_ : autograd_, index);
      if (is_forward && index % 4 == 0) {
        read_back(host_stacks_[2 * layers + index]);
        work_on_host(main_, 1'000'000);
      }
    }
    run_.sync(main_, host_stacks_.back());
    main_.count_range(RangeStyle::push_pop, step_name_, start_ns, run_.time_ns);
  }

  Recorder& process_;
  MadeUpRun run_;
  ThreadRecorder &main_, &autograd_;
  EventWriter samples_;
  std::minstd_rand random_;  // unseeded, so that every capture is the same
  std::vector<Launch> launches_;
  std::vector<StackRef> host_stacks_;
  std::vector<RangeName> layer_names_;
  const RangeName step_name_{"step"};
  uint64_t sampled_ns_ = run_.time_ns;
};

}  // namespace

void make_up_bursts(Recorder& process) {
  ThreadRecorder& thread = process.threads.acquire(1);
  MadeUpRun run(process, Mode::full);
  std::vector<Ref> kernels(100);
  for (Ref& kernel : kernels) {
    kernel =
        process.works.named(WorkKind::kernel, "kernel" + std::to_string(&kernel - kernels.data()));
  }
  const Ref shape = run.shape(256);
  while (run.has_room()) {
    for (const Ref kernel : kernels) {
      run.begin(thread, Row::of_cuLaunchKernel, 0);
      thread.call.subject = kernel;
      run.finish(thread, 5000);
      run.submit({.work = kernel, .detail = shape}, 1000);
    }
    run.sync(thread, 0);
  }
  run.end();
}

void make_up_training(Recorder& process) { Training(process, Mode::full).run(); }
void make_up_light_training(Recorder& process) { Training(process, Mode::light).run(); }

}  // namespace cutrace
