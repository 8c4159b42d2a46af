// Chrome's trace JSON, with the categories and arguments that PyTorch's trace tools look for.
#include <utility>

#include "analysis/allocations.hpp"
#include "analysis/event_waits.hpp"
#include "summary/sections.hpp"
#include "tools/common/gpus.hpp"
#include "tools/common/json_values.hpp"
#include "tools/common/lanes.hpp"
#include "tools/export/exports.hpp"
#include "tools/export/nsys_names.hpp"

namespace cutrace {
namespace {

double microseconds(uint64_t ns) { return static_cast<double>(ns) / 1000; }

// With room for its members, since an object that grows copies them all.
Json object_for(size_t members) {
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(members);
  return object;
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
        ids_(ids),
        has_several_gpus_(used_several_gpus(capture_)) {}

  void write(const std::optional<TimeSpan>& span) {
    describe("process_name", 0, process_.title());
    write_calls();
    write_gpu_work();
    write_ranges();
    write_paging();
    if (span) write_memory(*span);
  }

 private:
  // One object serves all events with the same keys, so that few of them allocate.
  Json& event(char phase, std::string_view category, std::string_view name, uint32_t tid,
              uint64_t time_ns, Json arguments = {}) {
    Json& json = events_[{phase, arguments.empty()}];
    if (json.is_null()) {
      json = {{"ph", std::string(1, phase)}, {"cat", ""}, {"name", ""}, {"pid", process_.pid}};
    }
    json["cat"].get_ref<std::string&>() = category;
    json["name"].get_ref<std::string&>() = name;
    json["tid"] = tid;
    json["ts"] = microseconds(process_.time(time_ns));
    if (!arguments.empty()) json["args"] = std::move(arguments);
    return json;
  }

  void put(const Json& json) {
    output_ << (std::exchange(ids_.any_event, true) ? ",\n" : "\n") << json.dump();
  }

  void slice(std::string_view category, std::string_view name, uint32_t tid, uint64_t start_ns,
             uint64_t end_ns, Json arguments = {}) {
    Json& json = event('X', category, name, tid, start_ns, std::move(arguments));
    json["dur"] = microseconds(minus(process_.time(end_ns), process_.time(start_ns)));
    put(json);
  }

  void describe(const char* what, uint32_t tid, const std::string& name) {
    put(event('M', "", what, tid, 0, {{"name", printable(name)}}));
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
    return name.empty() ? name = printable(capture_.work(work).name) : name;
  }

  void write_calls() {
    const EventWaits waits(timeline_);
    std::set<uint32_t> threads;
    for (const TimedCall& call : timeline_.calls) {
      if (threads.insert(call.tid).second) {
        describe("thread_name", call.tid, "thread " + std::to_string(call.tid));
      }
      Json arguments = object_for(5);
      if (call.correlation != 0) arguments["correlation"] = call.correlation;
      if (call.result() != 0) arguments["result"] = call.result();
      if (has_several_gpus_ && call.device != no_device) arguments["device"] = call.device;
      if (const EventWait wait = waits.of(call); wait.culprit) {
        arguments["wait_ns"] = wait.wait_ns;
        arguments["waited_for"] = work_name(timeline_.gpu[*wait.culprit].work);
      }
      const std::string name = printable(capture_.call_name(call.call));
      slice(name.starts_with("cuda") ? "cuda_runtime" : "cuda_driver", name, call.tid,
            call.start_ns, call.end_ns(), std::move(arguments));
    }
  }

  Json arguments_of(const GpuEvent& work) const {
    Json arguments = object_for(8);
    arguments["correlation"] = work.correlation;
    arguments["stream"] = work.stream;
    if (work.device != no_device) arguments["device"] = work.device;
    arguments["context"] = work.context;
    if (work.kind >= WorkKind::copy) {
      arguments["bytes"] = work.bytes;
      if (work.peer < no_device) arguments["peer"] = work.peer;
    } else if (const LaunchShape* shape = find_in(capture_.shapes, work.detail)) {
      arguments["grid"] = shape->grid;
      arguments["block"] = shape->block;
      arguments["registers per thread"] = shape->registers;
      arguments["shared memory"] =
          uint64_t{shape->static_shared_bytes} + shape->dynamic_shared_bytes;
    }
    return arguments;
  }

  void write_gpu_work() {
    constexpr std::string_view categories[] = {"kernel", "kernel", "gpu_memcpy", "gpu_memset"};
    for (size_t i = 0; i < timeline_.gpu.size(); ++i) {
      const GpuEvent& work = timeline_.gpu[i];
      const uint32_t tid =
          track(uint64_t{work.device} << 32 | work.stream, work.start_ns, work.end_ns,
                [&] { return gpu_label(work.device) + " stream " + std::to_string(work.stream); });
      slice(categories[static_cast<size_t>(work.kind)], work_name(work.work), tid, work.start_ns,
            work.end_ns, arguments_of(work));
      // A flow must run forwards, which the two clocks can deny by a few microseconds.
      const TimedCall* call = timeline_.submitter(i);
      if (call == nullptr || call->start_ns >= work.end_ns) continue;
      Json& from = event('s', "ac2g", "ac2g", call->tid, call->start_ns);
      Json& to = event('f', "ac2g", "ac2g", tid, std::max(work.start_ns, call->start_ns));
      from["id"] = to["id"] = ++ids_.flow;
      to["bp"] = "e";
      put(from);
      put(to);
    }
  }

  // Ranges of different domains, and those that end on another thread, need not nest. So each
  // thread's have tracks of their own.
  void write_ranges() {
    for (const TimedRange& range : timeline_.all<RangeEvent>()) {
      const std::string name = printable(capture_.text(range.name));
      if (range.style == RangeStyle::mark) {
        Json& mark = event('i', "user_annotation", name, range.tid, range.start_ns);
        mark["s"] = "t";
        put(mark);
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
      const DeviceId device =
          has_several_gpus_ && paging.kind != PagingEvent::cpu_fault ? paging.device : no_device;
      const uint32_t tid = track(
          uint64_t{2} << 40 | uint64_t{device} << 8 | paging.kind, paging.start_ns, paging.end_ns,
          [&] { return device != no_device ? gpu_label(device) + ": " + name : name; });
      Json arguments = object_for(3);
      arguments[paging.is_migration() ? "bytes" : "faults"] = paging.amount;
      if (device != no_device) arguments["device"] = device;
      if (paging.peer < no_device) arguments["peer"] = paging.peer;
      slice("unified_memory", name, tid, paging.start_ns, paging.end_ns, std::move(arguments));
    }
  }

  void count(MemoryKind kind, uint64_t time_ns, uint64_t live, uint64_t bytes) {
    const std::string name = "live " + std::string(memory_kind_name(kind));
    put(event('C', "memory", name, 0, time_ns, {{"allocations", live}}));
    put(event('C', "memory", name + " size", 0, time_ns, {{"bytes", bytes}}));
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
  bool has_several_gpus_;
  std::map<uint64_t, Lanes> lanes_;
  std::map<std::pair<uint64_t, size_t>, uint32_t> tracks_;
  std::map<Ref, std::string> work_names_;
  std::map<std::pair<char, bool>, Json> events_;
};

}  // namespace

bool write_perfetto(Inputs& inputs, Output& output) {
  TraceIds ids;
  // The list is left open, and filled one event at a time, so that memory stays flat.
  const std::string empty = Json{
      {"displayTimeUnit", "ns"},
      {"baseTimeNanoseconds", inputs.origin_unix_ns()},
      {"traceEvents",
       Json::array()}}.dump();
  const size_t list_end = empty.rfind(']');
  output << empty.substr(0, list_end);
  const size_t read = each_exported(inputs, [&](const ExportedProcess& process) {
    TraceWriter(process, output, ids).write(inputs.span_in(process.capture));
  });
  output << "\n" << empty.substr(list_end) << "\n";
  return read > 0;
}

}  // namespace cutrace
