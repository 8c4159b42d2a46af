// Chrome's trace JSON, with the categories and arguments that PyTorch's trace tools look for.
#include <utility>

#include "analysis/allocations.hpp"
#include "analysis/event_waits.hpp"
#include "tables/sections.hpp"
#include "tools/common/lanes.hpp"
#include "tools/export/exports.hpp"
#include "tools/export/nsys_names.hpp"

namespace cutrace {
namespace {

std::string json_string(std::string_view raw) {
  std::string text = "\"";
  for (const char c : printable(raw)) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

std::string microseconds(uint64_t ns) {
  return std::to_string(ns / 1000) + '.' + std::to_string(1000 + ns % 1000).substr(1);
}

std::string argument(std::string_view key, const std::string& value) {
  return ",\"" + std::string(key) + "\":" + value;
}

std::string argument(std::string_view key, uint64_t value) {
  return argument(key, std::to_string(value));
}

std::string triple(const uint32_t (&sizes)[3]) {
  return '[' + std::to_string(sizes[0]) + ',' + std::to_string(sizes[1]) + ',' +
         std::to_string(sizes[2]) + ']';
}

// Numbers that must differ throughout the file.
struct TraceIds {
  uint64_t flow = 0;
  uint32_t track = 1 << 23;  // past any real thread's
  bool any_event = false;
};

class TraceWriter {
 public:
  TraceWriter(const ExportedProcess& process, Output& output, TraceIds& ids)
      : process_(process),
        capture_(process.capture),
        timeline_(process.timeline),
        output_(output),
        ids_(ids) {}

  void write(const std::optional<TimeSpan>& span) {
    describe("process_name", 0, process_.title());
    write_calls();
    write_gpu_work();
    write_ranges();
    write_paging();
    if (span) write_memory(*span);
  }

 private:
  // `more` and `arguments` are each empty, or begin with a comma.
  void event(char phase, std::string_view category, const std::string& name, uint32_t tid,
             uint64_t time_ns, const std::string& more, std::string_view arguments = {}) {
    output_ << (std::exchange(ids_.any_event, true) ? ",\n" : "\n") << R"({"ph":")"
            << std::string_view(&phase, 1) << R"(","cat":")" << category << R"(","name":)" << name
            << argument("pid", process_.pid) << argument("tid", tid)
            << argument("ts", microseconds(process_.time(time_ns))) << more;
    if (!arguments.empty()) output_ << R"(,"args":{)" << arguments.substr(1) << "}";
    output_ << "}";
  }

  void slice(std::string_view category, const std::string& name, uint32_t tid, uint64_t start_ns,
             uint64_t end_ns, std::string_view arguments = {}) {
    const uint64_t duration_ns = minus(process_.time(end_ns), process_.time(start_ns));
    event('X', category, name, tid, start_ns, argument("dur", microseconds(duration_ns)),
          arguments);
  }

  void describe(const char* what, uint32_t tid, const std::string& name) {
    event('M', "", json_string(what), tid, 0, "", argument("name", json_string(name)));
  }

  // Slices on a track must nest, so work that overlaps goes to a second one.
  template <typename Name>
  uint32_t track(uint64_t group, uint64_t start_ns, uint64_t end_ns, Name name) {
    const size_t lane = lanes_[group].place(start_ns, end_ns);
    const auto [entry, is_new] = tracks_.try_emplace({group, lane}, ids_.track + 1);
    if (is_new) {
      describe("thread_name", ++ids_.track,
               name() + (lane > 0 ? " (" + std::to_string(lane + 1) + ')' : ""));
    }
    return entry->second;
  }

  const std::string& work_name(Ref work) {
    std::string& name = work_names_[work];
    return name.empty() ? name = json_string(capture_.work(work).name) : name;
  }

  void write_calls() {
    const EventWaits waits(timeline_);
    std::set<uint32_t> threads;
    for (const TimedCall& call : timeline_.calls) {
      if (threads.insert(call.tid).second) {
        describe("thread_name", call.tid, "thread " + std::to_string(call.tid));
      }
      std::string arguments =
          call.correlation != 0 ? argument("correlation", call.correlation) : "";
      if (call.result() != 0) arguments += argument("result", std::to_string(call.result()));
      if (const EventWait wait = waits.of(call); wait.culprit) {
        arguments += argument("wait_ns", wait.wait_ns) +
                     argument("waited_for", work_name(timeline_.gpu[*wait.culprit].work));
      }
      const std::string_view name = capture_.call_name(call.call);
      slice(name.starts_with("cuda") ? "cuda_runtime" : "cuda_driver", json_string(name), call.tid,
            call.start_ns, call.end_ns(), arguments);
    }
  }

  std::string arguments_of(const GpuEvent& work) const {
    std::string arguments = argument("correlation", work.correlation) +
                            argument("stream", work.stream) + argument("device", work.device) +
                            argument("context", work.context);
    if (work.kind >= WorkKind::copy) return arguments + argument("bytes", work.bytes);
    const LaunchShape* shape = find_in(capture_.shapes, work.detail);
    if (shape == nullptr) return arguments;
    return arguments + argument("grid", triple(shape->grid)) +
           argument("block", triple(shape->block)) +
           argument("registers per thread", shape->registers) +
           argument("shared memory",
                    uint64_t{shape->static_shared_bytes} + shape->dynamic_shared_bytes);
  }

  void write_gpu_work() {
    constexpr std::string_view categories[] = {"kernel", "kernel", "gpu_memcpy", "gpu_memset"};
    const std::string flow_name = json_string("ac2g");
    for (size_t i = 0; i < timeline_.gpu.size(); ++i) {
      const GpuEvent& work = timeline_.gpu[i];
      const uint32_t tid =
          track(uint64_t{work.device} << 32 | work.stream, work.start_ns, work.end_ns, [&] {
            return "GPU " + std::to_string(work.device) + " stream " + std::to_string(work.stream);
          });
      slice(categories[static_cast<size_t>(work.kind)], work_name(work.work), tid, work.start_ns,
            work.end_ns, arguments_of(work));
      // A flow must run forwards, which the two clocks can deny by a few microseconds.
      const TimedCall* call = timeline_.submitter(i);
      if (call == nullptr || call->start_ns >= work.end_ns) continue;
      const std::string id = argument("id", ++ids_.flow);
      event('s', "ac2g", flow_name, call->tid, call->start_ns, id);
      event('f', "ac2g", flow_name, tid, std::max(work.start_ns, call->start_ns),
            id + R"(,"bp":"e")");
    }
  }

  // Ranges of different domains, and those that end on another thread, need not nest. So each
  // thread's have tracks of their own.
  void write_ranges() {
    for (const TimedRange& range : timeline_.all<RangeEvent>()) {
      const std::string name = json_string(capture_.text(range.name));
      if (range.style == RangeStyle::mark) {
        event('i', "user_annotation", name, range.tid, range.start_ns, R"(,"s":"t")");
        continue;
      }
      const uint32_t tid = track(uint64_t{1} << 40 | range.tid, range.start_ns, range.end_ns,
                                 [&] { return "NVTX, thread " + std::to_string(range.tid); });
      slice("user_annotation", name, tid, range.start_ns, range.end_ns);
    }
  }

  void write_paging() {
    constexpr const char* names[] = {"pages to the GPU", "pages to the host", "GPU page faults",
                                     "CPU page faults", "pages between GPUs"};
    for (const PagingEvent& paging : timeline_.all<PagingEvent>()) {
      const std::string name = names[paging.kind];
      const uint32_t tid = track(uint64_t{2} << 40 | paging.kind, paging.start_ns, paging.end_ns,
                                 [&]() -> const std::string& { return name; });
      slice("unified_memory", json_string(name), tid, paging.start_ns, paging.end_ns,
            argument(paging.is_migration() ? "bytes" : "faults", paging.amount));
    }
  }

  void count(MemoryKind kind, uint64_t time_ns, uint64_t live, uint64_t bytes) {
    const std::string name = "live " + std::string(memory_kind_name(kind));
    event('C', "memory", json_string(name), 0, time_ns, "", argument("allocations", live));
    event('C', "memory", json_string(name + " size"), 0, time_ns, "", argument("bytes", bytes));
  }

  // Without an event for each allocation, the peaks of 64 epochs stand in.
  void write_memory(const TimeSpan& span) {
    for (const MemoryEvent& change : timeline_.memory) {
      count(change.kind, change.start_ns, change.live, change.live_bytes);
    }
    if (!timeline_.memory.empty()) return;
    for (const MemoryKind kind : all_memory_kinds) {
      for (const LiveSample& sample :
           live_over_time(capture_, kind, LiveSeries::epochs, &timeline_)) {
        const uint64_t time_ns = capture_.header.start_ns + sample.from_ns;
        if (span.touches(time_ns, time_ns)) count(kind, time_ns, sample.count, sample.bytes);
      }
    }
  }

  const ExportedProcess& process_;
  const Capture& capture_;
  const Timeline& timeline_;
  Output& output_;
  TraceIds& ids_;
  std::map<uint64_t, Lanes> lanes_;
  std::map<std::pair<uint64_t, size_t>, uint32_t> tracks_;
  std::map<Ref, std::string> work_names_;
};

}  // namespace

bool write_perfetto(Inputs& inputs, Output& output) {
  TraceIds ids;
  output << R"({"displayTimeUnit":"ns")" << argument("baseTimeNanoseconds", inputs.origin_unix_ns())
         << R"(,"traceEvents":[)";
  const size_t read = each_exported(inputs, [&](const ExportedProcess& process) {
    TraceWriter(process, output, ids).write(inputs.span_in(process.capture));
  });
  output << "\n]}\n";
  return read > 0;
}

}  // namespace cutrace
