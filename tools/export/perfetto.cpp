// Chrome's trace JSON, with the categories and arguments that PyTorch's trace tools look for.
#include <unordered_map>

#include "analysis/allocations.hpp"
#include "analysis/event_waits.hpp"
#include "read/timeline_reader.hpp"
#include "summary/budget_words.hpp"
#include "summary/sections.hpp"
#include "tools/common/card_figures.hpp"
#include "tools/common/event_stacks.hpp"
#include "tools/common/gpus.hpp"
#include "tools/common/lanes.hpp"
#include "tools/common/tracks.hpp"
#include "tools/export/exports.hpp"
#include "tools/export/trace_json.hpp"

namespace cutrace {
namespace {

// Numbers that must differ throughout the file.
struct TraceIds {
  uint64_t flow = 0;
  uint32_t track = 1 << 23;  // past any real thread's
};

class TraceWriter {
 public:
  TraceWriter(const ExportedProcess& process, const Facts& facts, TraceEvents& events,
              TraceIds& ids)
      : process_(process),
        capture_(process.capture),
        timeline_(process.timeline),
        facts_(facts),
        events_(events),
        ids_(ids),
        has_several_gpus_(used_several_gpus(capture_)) {}

  void write(const std::optional<TimeSpan>& span) {
    describe("process_name", 0, process_.title());
    write_steps();
    write_calls();
    write_states();
    write_gpu_work();
    write_ranges();
    write_paging();
    if (span) write_memory(*span);
    if (span) write_cards(*span);
  }

 private:
  enum class Group : uint64_t { stream, ranges, paging, states, steps };
  enum class Piece : uint64_t { call, work, waited_for, range, shape, site, stack, state, paging };

  // Made the first time that it is asked for.
  template <typename Make>
  const JsonPiece& piece(Piece kind, uint32_t number, Make make) {
    const uint64_t key = static_cast<uint64_t>(kind) << 32 | number;
    const auto known = pieces_.find(key);
    return known != pieces_.end() ? known->second : pieces_.emplace(key, make()).first->second;
  }

  const JsonPiece& quoted(Piece kind, uint32_t number, std::string_view text) {
    return piece(kind, number, [&] { return JsonPiece::string(text); });
  }

  const JsonPiece& line_of(StackRef stack) {
    return piece(Piece::stack, stack, [&] {
      const Location& at = facts_.locator.at(stack);
      return JsonPiece::members({{"site", at.text},
                                 {"function", std::string_view(at.frame.function).substr(0, 128)},
                                 {"own_site", at.own != nullptr ? at.own->text : ""},
                                 {"operator", operator_text(facts_.locator.operator_at(stack))}});
    });
  }

  const JsonPiece& line_at(Ref site) {
    return piece(Piece::site, site, [&] { return line_of(stack_at(capture_, site)); });
  }

  TraceEvents& event(std::string_view phase, std::string_view category, const JsonPiece& name,
                     uint32_t tid, uint64_t time_ns) {
    return events_.begin(phase, category, name, process_.pid, tid, process_.time(time_ns));
  }

  TraceEvents& slice(std::string_view category, const JsonPiece& name, uint32_t tid,
                     uint64_t start_ns, uint64_t end_ns) {
    return event("X", category, name, tid, start_ns)
        .time("dur", minus(process_.time(end_ns), process_.time(start_ns)));
  }

  void describe(const char* what, uint32_t tid, std::string_view name) {
    event("M", "", JsonPiece::string(what), tid, 0)
        .arguments(JsonPiece::members({{"name", name}}))
        .end();
  }

  // Slices on a track must nest, so work that overlaps goes to a second one.
  template <typename Name>
  uint32_t track(Group group, uint64_t owner, uint64_t start_ns, uint64_t end_ns, Name name) {
    auto& [lanes, tids] = tracks_[static_cast<uint64_t>(group) << 40 | owner];
    const size_t lane = lanes.place(start_ns, end_ns);
    if (lane == tids.size()) {
      describe("thread_name", tids.emplace_back(++ids_.track),
               name() + (lane > 0 ? " (" + std::to_string(lane + 1) + ')' : ""));
    }
    return tids[lane];
  }

  void write_steps() {
    for (const StepSpan& step : step_spans(facts_.budget, timeline_)) {
      const uint32_t tid =
          track(Group::steps, 0, step.start_ns, step.end_ns, [] { return std::string("steps"); });
      slice("step", JsonPiece::string(step.name()), tid, step.start_ns, step.end_ns)
          .argument("index", step.first);
      if (step.count > 1) events_.argument("count", step.count).argument("max_ns", step.max_ns);
      if (const SlowStepCause* slow = step.slow) {
        events_.argument("cause_ns", slow->cause_ns)
            .arguments(
                JsonPiece::members({{"cause", name_of(slow->cause)}, {"site", place_text(*slow)}}));
      }
      events_.end();
    }
  }

  void write_calls() {
    const EventWaits waits(timeline_);
    std::set<uint32_t> threads;
    for (const TimedCall& call : timeline_.calls) {
      if (threads.insert(call.tid).second) {
        describe("thread_name", call.tid, "thread " + std::to_string(call.tid));
      }
      const JsonPiece& name = piece(
          Piece::call, call.call, [&] { return JsonPiece::string(capture_.call_name(call.call)); });
      slice(name.text().starts_with("\"cuda") ? "cuda_runtime" : "cuda_driver", name, call.tid,
            call.start_ns, call.end_ns());
      if (call.correlation != 0) events_.argument("correlation", call.correlation);
      if (call.result() != 0) events_.argument("result", static_cast<uint64_t>(call.result()));
      if (has_several_gpus_ && call.device != no_device) events_.argument("device", call.device);
      if (const EventWait wait = waits.of(call); wait.culprit) {
        const Ref work = timeline_.gpu[*wait.culprit].work;
        events_.argument("wait_ns", wait.wait_ns).arguments(piece(Piece::waited_for, work, [&] {
          return JsonPiece::members({{"waited_for", capture_.work(work).name}});
        }));
      }
      events_.arguments(line_at(call.site)).end();
    }
  }

  void write_states() {
    for (const auto& [sample, start_ns, end_ns] : state_spans(timeline_)) {
      const uint32_t thread = sample->thread;
      const uint32_t tid = track(Group::states, thread, start_ns, end_ns,
                                 [&] { return "state, thread " + std::to_string(thread); });
      slice("thread_state",
            quoted(Piece::state, static_cast<uint32_t>(sample->state), name_of(sample->state)), tid,
            start_ns, end_ns)
          .argument("thread", thread);
      if (sample->holder() != 0) events_.argument("holder", sample->holder());
      events_.arguments(line_of(sample->stack)).end();
    }
  }

  const JsonPiece& shape_of(const GpuEvent& kernel) {
    return piece(Piece::shape, kernel.detail, [&] {
      const LaunchShape* shape = find_in(capture_.shapes, kernel.detail);
      if (shape == nullptr) return JsonPiece::members(Json::object());
      return JsonPiece::members(Json{
          {"grid", shape->grid},
          {"block", shape->block},
          {"registers per thread", shape->registers},
          {"shared memory", uint64_t{shape->static_shared_bytes} + shape->dynamic_shared_bytes}});
    });
  }

  void write_gpu_work() {
    constexpr std::string_view categories[] = {"kernel", "kernel", "gpu_memcpy", "gpu_memset"};
    const JsonPiece flow = JsonPiece::string("ac2g"), enclosing = JsonPiece::string("e");
    for (size_t i = 0; i < timeline_.gpu.size(); ++i) {
      const GpuEvent& work = timeline_.gpu[i];
      const uint32_t tid = track(
          Group::stream, uint64_t{work.device} << 32 | work.stream, work.start_ns, work.end_ns,
          [&] { return gpu_label(work.device) + " stream " + std::to_string(work.stream); });
      slice(categories[static_cast<size_t>(work.kind)],
            quoted(Piece::work, work.work, capture_.work(work.work).name), tid, work.start_ns,
            work.end_ns);
      events_.argument("correlation", work.correlation).argument("stream", work.stream);
      if (work.device != no_device) events_.argument("device", work.device);
      events_.argument("context", work.context);
      if (work.kind >= WorkKind::copy) {
        events_.argument("bytes", work.bytes);
        if (work.peer < no_device) events_.argument("peer", work.peer);
      } else {
        events_.arguments(shape_of(work));
      }
      events_.arguments(line_at(work.site)).end();
      // A flow must run forwards, which the two clocks can deny by a few microseconds.
      const TimedCall* call = timeline_.submitter(i);
      if (call == nullptr || call->start_ns >= work.end_ns) continue;
      event("s", "ac2g", flow, call->tid, call->start_ns).member("id", ++ids_.flow).end();
      event("f", "ac2g", flow, tid, std::max(work.start_ns, call->start_ns))
          .member("id", ids_.flow)
          .member("bp", enclosing)
          .end();
    }
  }

  // Ranges of different domains, and those that end on another thread, need not nest. So each
  // thread's have tracks of their own.
  void write_ranges() {
    const JsonPiece thread_scope = JsonPiece::string("t");
    for (const TimedRange& range : timeline_.all<RangeEvent>()) {
      const JsonPiece& name = quoted(Piece::range, range.name, capture_.text(range.name));
      if (range.style == RangeStyle::mark) {
        event("i", "user_annotation", name, range.tid, range.start_ns)
            .member("s", thread_scope)
            .end();
        continue;
      }
      const uint32_t tid = track(Group::ranges, range.tid, range.start_ns, range.end_ns,
                                 [&] { return "NVTX, thread " + std::to_string(range.tid); });
      slice("user_annotation", name, tid, range.start_ns, range.end_ns).end();
    }
  }

  void write_paging() {
    constexpr const char* names[] = {"pages to the GPU", "pages to the host", "GPU page faults",
                                     "CPU page faults", "pages between GPUs"};
    for (const PagingEvent& paging : timeline_.all<PagingEvent>()) {
      const char* name = names[paging.kind];
      const DeviceId device =
          has_several_gpus_ && paging.kind != PagingEvent::cpu_fault ? paging.device : no_device;
      const uint32_t tid =
          track(Group::paging, uint64_t{device} << 8 | paging.kind, paging.start_ns, paging.end_ns,
                [&] { return (device != no_device ? gpu_label(device) + ": " : "") + name; });
      slice("unified_memory", quoted(Piece::paging, paging.kind, name), tid, paging.start_ns,
            paging.end_ns)
          .argument(paging.is_migration() ? "bytes" : "faults", paging.amount);
      if (device != no_device) events_.argument("device", device);
      if (paging.peer < no_device) events_.argument("peer", paging.peer);
      events_.end();
    }
  }

  // Without an event for each allocation, the peaks of 64 epochs stand in.
  void write_memory(const TimeSpan& span) {
    for (const MemoryKind kind : all_memory_kinds) {
      const std::string name = "live " + std::string(memory_kind_name(kind));
      const JsonPiece live = JsonPiece::string(name), size = JsonPiece::string(name + " size");
      const auto count = [&](uint64_t time_ns, uint64_t allocations, uint64_t bytes) {
        event("C", "memory", live, 0, time_ns).argument("allocations", allocations).end();
        event("C", "memory", size, 0, time_ns).argument("bytes", bytes).end();
      };
      for (const MemoryEvent& change : timeline_.memory) {
        if (change.kind == kind) count(change.start_ns, change.live, change.live_bytes);
      }
      if (!timeline_.memory.empty()) continue;
      for (const LiveSample& sample :
           live_over_time(capture_, kind, LiveSeries::epochs, &timeline_)) {
        const uint64_t time_ns = capture_.header.start_ns + sample.from_ns;
        if (span.touches(time_ns, time_ns)) count(time_ns, sample.count, sample.bytes);
      }
    }
  }

  void write_cards(const TimeSpan& span) {
    for (const CardBlock& card : capture_.rows<CardBlock>()) {
      const std::vector<CardState> states = card_states(capture_, device_id(card.device));
      const JsonPiece name = JsonPiece::string("card " + std::to_string(card.device));
      for (const CardState& state : states) {
        if (!span.touches(state.start_ns, state.end_ns)) continue;
        for (const CardFigureName& figure : card_figure_names) {
          const std::optional<double> value = card_figure(state, figure.figure);
          if (!value) continue;
          std::string key(figure.key);
          if (figure.is_share()) key.replace(key.rfind('_'), key.npos, "_percent");
          event("C", "card", name, 0, std::max(state.start_ns, span.from_ns))
              .argument(key,
                        static_cast<uint64_t>(std::llround(*value * (figure.is_share() ? 100 : 1))))
              .end();
        }
      }
    }
  }

  const ExportedProcess& process_;
  const Capture& capture_;
  const Timeline& timeline_;
  const Facts& facts_;
  TraceEvents& events_;
  TraceIds& ids_;
  bool has_several_gpus_;
  std::map<uint64_t, std::pair<Lanes, std::vector<uint32_t>>> tracks_;
  std::unordered_map<uint64_t, JsonPiece> pieces_;
};

}  // namespace

bool write_perfetto(Inputs& inputs, Output& output) {
  TraceIds ids;
  TraceEvents events(output);
  // The list is left open, and filled one event at a time, so that memory stays flat.
  const std::string empty = Json{
      {"displayTimeUnit", "ns"},
      {"baseTimeNanoseconds", inputs.origin_unix_ns()},
      {"traceEvents",
       Json::array()}}.dump();
  const size_t list_end = empty.rfind(']');
  output << empty.substr(0, list_end);
  const size_t read = each_exported(inputs, [&](const ExportedProcess& process) {
    const Capture& capture = process.capture;
    // Steps have the numbers that they have in the whole run.
    const bool needs_whole = inputs.is_limited() && capture.rows<BudgetBlock>().empty();
    const Timeline whole = needs_whole ? read_timeline(process.source, capture) : Timeline{};
    const Facts facts(capture, {inputs.symbols(), needs_whole ? &whole : &process.timeline});
    TraceWriter(process, facts, events, ids).write(inputs.span_in(capture));
  });
  output << "\n" << empty.substr(list_end) << "\n";
  return read > 0;
}

}  // namespace cutrace
