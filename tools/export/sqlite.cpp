// A database in Nsight Systems' schema, which nsys_schema.sql spells out, with the report's tables.
#include "read/timeline_reader.hpp"
#include "summary/sections.hpp"
#include "tools/common/embedded.hpp"
#include "tools/common/event_stacks.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/tracks.hpp"
#include "tools/export/database.hpp"
#include "tools/export/exports.hpp"
#include "tools/export/nsys_names.hpp"
#include "tools/tables/draw.hpp"

namespace cutrace {
namespace {

// Of one process. A few bytes of a capture can stand for any number of either.
constexpr size_t most_frame_rows = 1'000'000, most_look_rows = 2'000'000;

// Theirs count from pageable = 0.
int nsys_memory_kind(MemoryPlace place) {
  constexpr int unknown = 7;
  const bool known = place != MemoryPlace::unknown && place <= MemoryPlace::managed_static;
  return known ? static_cast<int>(place) - 1 : unknown;
}

int nsys_memory_kind(MemoryKind kind) {
  constexpr MemoryPlace places[] = {MemoryPlace::managed, MemoryPlace::device, MemoryPlace::pinned};
  return nsys_memory_kind(places[static_cast<size_t>(kind)]);
}

template <typename Value>
std::optional<Value> only_if(bool known, Value value) {
  return known ? std::optional(value) : std::nullopt;
}

// CUTRACE_LIVE_COUNT, for live-count.
std::string sql_name(const TableKind& kind) {
  std::string name = "CUTRACE_";
  for (const char c : kind.name) name += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return name;
}

const char* sql_type(Type type) {
  if (type == Type::share || type == Type::percent || type == Type::ratio) return "REAL";
  return type >= Type::sizes ? "TEXT" : "INTEGER";
}

class NsysWriter {
 public:
  explicit NsysWriter(const std::string& path) : database_(path) {
    database_.run(std::string(embedded("nsys_schema.sql")));
    for (const NsysCopyKind& kind : nsys_copy_kinds) {
      database_.insert("ENUM_CUDA_MEMCPY_OPER", kind.id,
                       "CUDA_MEMCPY_KIND_" + std::string(kind.suffix), kind.label);
    }
  }

  void add(const ExportedProcess& process, const Analysis& analysis) {
    process_ = &process;
    locator_ = &analysis.locator;
    pid_ = uint64_t{process.pid} << 24;
    end_ns_ = std::max(end_ns_, process.time(process.capture.last_ns));
    kernel_names_.clear();
    callchains_.clear();
    frame_rows_ = look_rows_ = 0;
    describe(process.capture);
    const Timeline& timeline = process.timeline;
    for (const TimedCall& call : timeline.calls) add_call(call);
    for (const GpuEvent& work : timeline.gpu) add_work(work);
    for (const TimedRange& range : timeline.all<RangeEvent>()) add_range(range);
    for (const PagingEvent& paging : timeline.all<PagingEvent>()) add_paging(paging);
    for (const MemoryEvent& change : timeline.memory) {
      database_.insert(
          "CUDA_GPU_MEMORY_USAGE_EVENTS (start, globalPid, address, bytes, memKind, "
          "memoryOperationType, correlationId)",
          time(change.start_ns), pid_, change.address, change.bytes, nsys_memory_kind(change.kind),
          change.frees != 0, change.correlation);
    }
    for (const StateSpan& state : state_spans(timeline)) add_state(state);
    if (analysis.budget) add_steps(analysis.budget->steps);
    add_tables(analysis);
    warn_of_limits();
  }

  void finish(uint64_t origin_unix_ns) {
    database_.insert("ANALYSIS_DETAILS (duration, stopTime)", end_ns_, end_ns_);
    database_.insert("TARGET_INFO_SESSION_START_TIME (utcEpochNs)", origin_unix_ns);
    database_.run(
        "UPDATE TARGET_INFO_SESSION_START_TIME SET "
        "utcTime = strftime('%Y-%m-%dT%H:%M:%S', utcEpochNs / 1000000000, 'unixepoch'); COMMIT");
  }

 private:
  void add_tables(const Analysis& analysis) {
    for (const TableKind* kind : table_kinds) {
      const Table table = kind->rows(analysis, {Format::sqlite});
      const std::string name = sql_name(*kind);
      std::string create = "CREATE TABLE IF NOT EXISTS " + name + " (globalPid INTEGER";
      for (const Column& column : table.columns) {
        create += ", \"" + flat_key(column) + "\" " + sql_type(column.type);
      }
      database_.run(create + ')');
      for (const std::vector<Json>& row : table.rows) {
        std::vector<Json> values(1, pid_);
        for (size_t i = 0; i < row.size(); ++i) {
          Json& value = values.emplace_back(flat_cell(table.columns[i], row[i]));
          if (value.is_string()) value = printable(value.get_ref<const std::string&>());
        }
        database_.insert_row(name, values);
      }
    }
  }

  uint64_t time(uint64_t capture_ns) const { return process_->time(capture_ns); }
  uint64_t thread(uint32_t tid) const { return pid_ | (tid & 0xffffff); }

  size_t string_id(std::string_view text) {
    if (const auto found = strings_.find(text); found != strings_.end()) return found->second;
    const size_t id = strings_.size() + 1;
    database_.insert("StringIds", id, printable(text));
    return strings_[std::string(text)] = id;
  }

  void describe(const Capture& capture) {
    const std::string_view job = job_name(capture);
    database_.insert("PROCESSES", pid_, process_->pid, printable(capture.program));
    database_.insert("CUTRACE_PROCESSES", pid_, capture.header.pid, printable(capture.host),
                     capture.rank(), printable(capture.command), mode_name(capture.header.mode),
                     state_name(capture.state), process_->timeline.share,
                     only_if(!job.empty(), printable(job)), capture.exit_status());
    for (const auto& [name, device, busy_ns] : capture.devices) {
      const auto known = [](int32_t figure) { return only_if(figure >= 0, figure); };
      database_.insert("TARGET_INFO_GPU (id, cuDevice, name, smCount, computeMajor, computeMinor)",
                       device.ordinal, device.ordinal, printable(name),
                       known(device.multiprocessors), known(device.compute_major),
                       known(device.compute_minor));
    }
  }

  std::optional<size_t> callchain(StackRef stack) {
    if (stack == 0) return std::nullopt;
    size_t& id = callchains_[stack];
    if (id != 0) return id;
    id = ++last_callchain_;
    const auto known = [](std::string_view text) {
      return only_if(!text.empty(), printable(text.substr(0, 256)));
    };
    const Location& at = locator_->at(stack);
    const Operator op = locator_->operator_at(stack);
    database_.insert("CUTRACE_LINES", id, known(at.text), known(at.frame.function),
                     known(at.own != nullptr ? at.own->text : ""), known(op.name),
                     known(op.backward));
    if (frame_rows_ >= most_frame_rows) return id;
    size_t depth = 0;
    for (const Frame& frame : frames_in_order(*locator_, stack)) {
      const bool has_line = !frame.file.empty();
      database_.insert("CUDA_CALLCHAINS", id,
                       string_id(frame.function.empty() ? frame.text() : frame.function),
                       string_id(is_python(frame) ? frame.file : frame.module),
                       frame.function.empty(), only_if(!is_python(frame), frame.offset), depth++,
                       has_line ? std::optional(string_id(frame.file)) : std::nullopt,
                       only_if(has_line, frame.line));
    }
    frame_rows_ += depth;
    return id;
  }

  void add_state(const StateSpan& span) {
    const SampleEvent& sample = *span.sample;
    const std::optional<size_t> stack = callchain(sample.stack);
    database_.insert("CUTRACE_THREAD_STATES", time(span.start_ns), time(span.end_ns),
                     thread(sample.thread), name_of(sample.state), stack,
                     only_if(sample.holder() != 0, thread(sample.holder())));
    if (sample.state > Spent::python_gc) return;
    // Queries count these rows, so there is one for each look at a running thread.
    const uint64_t length_ns = sample.end_ns - sample.start_ns;
    const uint64_t more =
        sample.reach_ns > 0 ? (length_ns + sample.reach_ns / 2) / sample.reach_ns : 0;
    for (uint64_t look = 0; look <= more && look_rows_ < most_look_rows; ++look, ++look_rows_) {
      database_.insert("COMPOSITE_EVENTS (start, globalTid, callchainId)",
                       time(sample.start_ns + (look > 0 ? length_ns / more * look : 0)),
                       thread(sample.thread), stack);
    }
  }

  void add_steps(const std::optional<Steps>& steps) {
    if (!steps) return;
    for (const StepSpan& group : step_groups(*steps)) {
      database_.insert("CUTRACE_STEP_TIMES", time(group.start_ns), time(group.end_ns), pid_,
                       group.first, group.count, group.max_ns);
    }
  }

  void warn_of_limits() const {
    const auto check = [&](const char* table, size_t rows, size_t most) {
      if (rows < most) return;
      warn(process_->capture.path + ": " + table + " stops at " + format_count(most) +
           " rows; --from and --to choose a part of the run");
    };
    check("CUDA_CALLCHAINS", frame_rows_, most_frame_rows);
    check("COMPOSITE_EVENTS", look_rows_, most_look_rows);
  }

  void add_call(const TimedCall& call) {
    const std::string_view name = process_->capture.call_name(call.call);
    const auto correlation = only_if(call.correlation != 0, call.correlation);
    database_.insert(
        "CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, globalTid, correlationId, nameId, "
        "returnValue, callchainId)",
        time(call.start_ns), time(call.start_ns) + call.duration_ns, !name.starts_with("cuda"),
        thread(call.tid), correlation, string_id(name), call.result(),
        callchain(stack_at(process_->capture, call.site)));
    const WaitScope scope = call.scope;
    if (!is_sync(scope)) return;
    const bool on_stream = scope == WaitScope::sync_stream;
    const int type = on_stream ? 3 : scope == WaitScope::sync_event ? 1 : 4;
    database_.insert(
        "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start, end, deviceId, contextId, streamId, "
        "correlationId, globalPid, syncType)",
        time(call.start_ns), time(call.start_ns) + call.duration_ns,
        known_device(call.device).value_or(0), on_stream ? 0 : call.subject,
        on_stream ? call.subject : UINT32_MAX, correlation, pid_, type);
  }

  template <typename... Values>
  void insert_work(const char* into, const GpuEvent& work, const Values&... values) {
    database_.insert(into, time(work.start_ns), time(work.end_ns), work.device, work.context,
                     work.stream, work.correlation, pid_, values...);
  }

#define WORK_COLUMNS "(start, end, deviceId, contextId, streamId, correlationId, globalPid, "
  void add_work(const GpuEvent& event) {
    const Work& work = process_->capture.work(event.work);
    if (event.kind == WorkKind::graph) {
      insert_work("CUPTI_ACTIVITY_KIND_GRAPH_TRACE " WORK_COLUMNS "graphId)", event, event.work);
    } else if (event.kind == WorkKind::copy) {
      insert_work("CUPTI_ACTIVITY_KIND_MEMCPY " WORK_COLUMNS
                  "bytes, copyKind, srcKind, dstKind, copyCount)",
                  event, event.bytes, nsys_copy_kind(work).id, nsys_memory_kind(event.from),
                  nsys_memory_kind(event.to), std::max(event.detail, 1U));
    } else if (event.kind == WorkKind::memset) {
      insert_work("CUPTI_ACTIVITY_KIND_MEMSET " WORK_COLUMNS "value, bytes, memKind)", event,
                  event.detail, event.bytes, nsys_memory_kind(event.to));
    } else {
      auto& names = kernel_names_[event.work];
      if (names[0] == 0) {
        names = {string_id(work.name), string_id(base_name(work.name)),
                 string_id(work.symbol.empty() ? work.name : work.symbol)};
      }
      const LaunchShape* found = find_in(process_->capture.shapes, event.detail);
      const LaunchShape shape = found != nullptr ? *found : LaunchShape{};
      insert_work("CUPTI_ACTIVITY_KIND_KERNEL " WORK_COLUMNS
                  "demangledName, shortName, mangledName, registersPerThread, gridX, gridY, gridZ, "
                  "blockX, blockY, blockZ, staticSharedMemory, dynamicSharedMemory, "
                  "localMemoryPerThread, sharedMemoryExecuted)",
                  event, names[0], names[1], names[2], shape.registers, shape.grid[0],
                  shape.grid[1], shape.grid[2], shape.block[0], shape.block[1], shape.block[2],
                  shape.static_shared_bytes, shape.dynamic_shared_bytes, shape.local_bytes,
                  only_if(found != nullptr, shape.shared_carveout_bytes));
    }
  }
#undef WORK_COLUMNS

  void add_range(const TimedRange& range) {
    const bool is_mark = range.style == RangeStyle::mark;
    const int type = is_mark ? 34 : range.style == RangeStyle::push_pop ? 59 : 60;
    database_.insert("NVTX_EVENTS (start, end, eventType, text, globalTid)", time(range.start_ns),
                     only_if(!is_mark, time(range.end_ns)), type,
                     printable(process_->capture.text(range.name)), thread(range.tid));
  }

  void add_paging(const PagingEvent& paging) {
    const uint64_t start = time(paging.start_ns);
    if (paging.kind == PagingEvent::cpu_fault) {
      database_.insert("CUDA_UM_CPU_PAGE_FAULT_EVENTS (start, globalPid, address)", start, pid_,
                       paging.address);
    } else if (paging.kind == PagingEvent::gpu_fault) {
      database_.insert(
          "CUDA_UM_GPU_PAGE_FAULT_EVENTS (start, end, globalPid, deviceId, address, "
          "numberOfPageFaults)",
          start, time(paging.end_ns), pid_, paging.device, paging.address, paging.amount);
    } else {
      const bool between_gpus = paging.kind == PagingEvent::from_peer;
      const int managed = nsys_memory_kind(MemoryKind::managed);
      database_.insert(
          "CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, globalPid, bytes, copyKind, srcKind, "
          "dstKind, migrationCause, virtualAddress, srcDeviceId, dstDeviceId)",
          start, time(paging.end_ns), paging.device, pid_, paging.amount, nsys_copy_kind(paging).id,
          managed, managed, paging.requested != 0, paging.address,
          between_gpus ? known_device(paging.peer) : std::nullopt,
          between_gpus ? known_device(paging.device) : std::nullopt);
    }
  }

  Database database_;
  std::map<std::string, size_t, std::less<>> strings_;
  uint64_t end_ns_ = 0;
  size_t last_callchain_ = 0;

  // Of the process being added.
  const ExportedProcess* process_ = nullptr;
  const Locator* locator_ = nullptr;
  uint64_t pid_ = 0;
  std::map<StackRef, size_t> callchains_;
  size_t frame_rows_ = 0, look_rows_ = 0;
  std::map<Ref, std::array<size_t, 3>> kernel_names_;
};

}  // namespace

bool write_sqlite(Inputs& inputs, Output& output) {
  if (output.draft().empty()) throw UsageError("a database needs a file; add -o FILE");
  NsysWriter writer(output.draft());
  const size_t read = each_exported(inputs, [&](const ExportedProcess& process) {
    // The report's tables cover the whole run, whatever --from and --to say.
    const Timeline whole =
        inputs.is_limited() ? read_timeline(process.source, process.capture) : Timeline{};
    writer.add(process,
               inputs.analysis_of(process.capture, inputs.is_limited() ? whole : process.timeline));
  });
  writer.finish(inputs.origin_unix_ns());
  return read > 0;
}

}  // namespace cutrace
