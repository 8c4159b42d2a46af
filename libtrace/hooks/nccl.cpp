#include "hooks/nccl.hpp"

#include <charconv>

#include "record/call_flow.hpp"
#include "record/host.hpp"
#include "record/recorder.hpp"
#include "support/shielded.hpp"

namespace cutrace {
namespace {

// Only events on the threads that call NCCL. Those of its proxy thread would make that thread poll
// the GPU, and would add host nodes to the program's graphs.
enum NcclEvent : uint64_t {
  collective_call = 1 << 9,
  send_call = 1 << 10,
  kernel_launch = 1 << 11
};

// NCCL's description of an event, as far as it is read here.
struct NcclDescription {
  uint64_t type;
  void* parent;
  int rank;
  const char* function;  // from here, for a call
  size_t count;
  const char* element;
  union {
    struct {
      int root;
      void* stream;
      bool is_captured;
    } collective;
    struct {
      void* stream;
      bool is_captured;
    } send;
  };
};

Collective collective_named(std::string_view function) {
  using enum Collective;
  constexpr std::pair<std::string_view, Collective> kinds[] = {
      {"AllReduce", all_reduce}, {"AllGather", all_gather}, {"ReduceScatter", reduce_scatter},
      {"Broadcast", broadcast},  {"Reduce", reduce},        {"AlltoAll", all_to_all},
      {"Gather", gather},        {"Scatter", scatter},      {"Send", send},
      {"Recv", receive}};
  for (const auto& [name, kind] : kinds) {
    if (name == function) return kind;
  }
  return other;
}

// "ncclFloat32" has 4. NCCL calls its unsigned byte "Unknown".
uint64_t element_bytes(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_of("123456789"), name.size()));
  uint64_t bits = 8;
  std::from_chars(name.data(), name.data() + name.size(), bits);
  return bits / 8;
}

// A forked child has its parent's communicators, but not its capture.
template <typename Step>
void with_communicator(void* context, Step step) noexcept {
  auto* communicator = static_cast<Communicator*>(context);
  if (communicator == nullptr || inside_tracer) return;
  shielded([&] {
    if (&communicator->process != host().recorder_if_made()) return;
    communicator->process.writer.check_file();
    step(*communicator);
  });
}

int begin_communicator(void** context, uint64_t id, int* wanted_events, const char* name,
                       int /*hosts*/, int ranks, int rank, void* /*log*/) {
  *context = nullptr;
  std::atomic_ref<int>(*wanted_events).store(collective_call | send_call | kernel_launch);
  shielded([&] {
    Recorder* process = host().recorder();
    if (process == nullptr) return;
    process->writer.check_file();
    *context = process->communicators.add(
        id, name != nullptr ? name : "", static_cast<uint32_t>(rank), static_cast<uint32_t>(ranks));
  });
  return 0;
}

// A call that goes into a graph runs nothing now, and NCCL does not tell of the graph's launches.
void note_call(Communicator& communicator, ThreadRecorder& thread, const NcclDescription& call) {
  const bool is_send = call.type == send_call;
  if (is_send ? call.send.is_captured : call.collective.is_captured) return;
  const Collective kind = collective_named(call.function != nullptr ? call.function : "");
  communicator.called(thread, is_send && kind < Collective::all_to_all ? Collective::send : kind,
                      call.count * element_bytes(call.element != nullptr ? call.element : ""));
}

int start_event(void* context, void** handle, const NcclDescription* event) {
  *handle = nullptr;
  if ((event->type & (collective_call | send_call | kernel_launch)) == 0) return 0;
  with_communicator(context, [&](Communicator& communicator) {
    ThreadRecorder* thread = own_thread_recorder();
    if (thread == nullptr) return;
    if (event->type != kernel_launch) return note_call(communicator, *thread, *event);
    communicator.before_launch(*thread);
    *handle = context;
  });
  return 0;
}

int stop_event(void* handle) {
  with_communicator(handle, [](Communicator& communicator) {
    if (ThreadRecorder* thread = own_thread_recorder()) communicator.after_launch(*thread);
  });
  return 0;
}

int note_state(void* /*handle*/, int /*state*/, void* /*arguments*/) { return 0; }

int end_communicator(void* context) {
  with_communicator(context, [](Communicator& communicator) { communicator.end(); });
  return 0;
}

constinit struct {
  const char* name = "cutrace";
  decltype(&begin_communicator) begin = begin_communicator;
  decltype(&start_event) start = start_event;
  decltype(&stop_event) stop = stop_event;
  decltype(&note_state) state = note_state;
  decltype(&end_communicator) end = end_communicator;
} plugin;

}  // namespace

void* nccl_plugin() { return &plugin; }

}  // namespace cutrace
