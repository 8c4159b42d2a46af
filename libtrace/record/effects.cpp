#include "record/effects.hpp"

#include <cuda.h>

#include "calls/driver_queries.hpp"
#include "record/host.hpp"
#include "record/placement.hpp"
#include "record/recorder.hpp"
#include "support/clock.hpp"

namespace cutrace {
namespace {

// By number, so that this builds with the headers of toolkits that lack the names.
MemoryKind memory_kind(int allocation_type, const CUmemLocation& location) {
  constexpr int managed_type = 2;
  // The host, and its NUMA nodes. The rest are a device, or parts of one such as a locality domain.
  constexpr int first_host_location = 2, last_host_location = 4;
  if (allocation_type == managed_type) return MemoryKind::managed;
  int place = 0;
  std::memcpy(&place, &location.type, sizeof place);
  return place >= first_host_location && place <= last_host_location ? MemoryKind::pinned
                                                                     : MemoryKind::device;
}

MemoryKind described_kind(const Arguments& arguments) {
  static_assert(offsetof(CUmemPoolProps, location) == offsetof(CUmemAllocationProp, location));
  if (const auto* properties = arguments.get<const CUmemAllocationProp*>(Param::properties)) {
    return memory_kind(properties->type, properties->location);
  }
  const auto* location = arguments.get<const CUmemLocation*>(Param::location);
  return location != nullptr ? memory_kind(arguments.get<int>(Param::type), *location)
                             : MemoryKind::device;
}

void use_stream(ThreadRecorder& thread, const Invocation& invocation, bool launches) {
  place_in_stream(thread, invocation.stream(), invocation.per_thread, launches);
}

bool went_into_capture(const Recorder& process, const Invocation& invocation) {
  if (!process.may_be_capturing()) return false;
  const Arguments& arguments = invocation.arguments;
  return (arguments.has(Param::stream) || arguments.has(Param::config)) &&
         stream_is_capturing(invocation.stream(), invocation.per_thread);
}

// The runtime destroys its contexts inside exit(). What they held then is what the program left
// live, which is the figure that users look for.
void context_destroyed(Recorder& process, uint64_t context) {
  process.works.code_unloaded();
  process.probe.forget_context(context);
  if (host().is_exiting()) return;
  process.ledger.drop_context(context);
  process.holdings.drop_context(context);
}

// A library belongs to no context.
void made_handle(ThreadRecorder& thread, Held kind, uint64_t handle, bool in_context = true) {
  Recorder& process = thread.process();
  // Its end would go unseen once the attach is over.
  if (!thread.call.is_hooked && !process.totals.has_gpu_records()) return;
  // Not the call's start: a first module can take longer to compile than all the others to load.
  Origin origin{.range = thread.origin.range(), .time_ns = now_ns()};
  if (process.holdings.is_growing(kind)) origin.stack = thread.origin.whole_stack(thread.call);
  process.holdings.add({kind, thread.device(), handle, 0, in_context ? current_context() : 0},
                       origin);
}

void ending_handle(ThreadRecorder& thread, Held kind, uint64_t handle) {
  thread.process().holdings.remove_handle(kind, handle);
}

Origin origin_of(ThreadRecorder& thread, Allocation& allocation) {
  CurrentCall& call = thread.call;
  allocation.device = thread.device();
  call.stack = thread.origin.whole_stack(call);
  return {call.stack,     thread.origin.range(),           call.type->id,
          call.from_pool, call.start_ns + call.startup_ns, call.is_hooked};
}

void concerns(ThreadRecorder& thread, const Allocation& allocation) {
  CurrentCall& call = thread.call;
  const CallTotals* attach = thread.process().coverage.attach();
  const bool is_in_attach =
      attach != nullptr && allocation.in_attach.account == attach->account.id();
  call.bytes = allocation.bytes;
  call.memory = allocation.kind;
  call.subject = allocation.in_run.site;
  call.subject_in_attach = is_in_attach ? allocation.in_attach.site : 0;
}

void allocated(ThreadRecorder& thread, uint64_t address, Allocation allocation) {
  const Origin origin = origin_of(thread, allocation);
  thread.call.address = address;
  concerns(thread, thread.process().ledger.add(address, allocation, origin));
}

void created(ThreadRecorder& thread, uint64_t handle, Allocation allocation) {
  const Origin origin = origin_of(thread, allocation);
  concerns(thread, thread.process().ledger.create_physical(handle, allocation, origin));
}

// A free waits for its allocation's device. Every device can use managed or pinned memory.
void freeing(ThreadRecorder& thread, const Ledger::Removed& removed) {
  concerns(thread, removed.allocation);
  if (!thread.process().devices.are_several() || thread.call.drains == Drains::nothing) return;
  if (removed.found) place_on(thread, removed.allocation.device);
  if (!removed.found || removed.allocation.kind != MemoryKind::device) {
    thread.call.drains = Drains::any;
  }
}

[[gnu::cold, gnu::noinline]] void note_node(ThreadRecorder& thread, const Invocation& invocation,
                                            WorkKind kind) {
  const auto capture = capture_of(invocation.stream());
  if (!capture) return;
  CurrentCall& call = thread.call;
  call.stack = thread.origin.whole_stack(call);
  thread.process().graph_lines.captured(
      capture->graph, capture->id,
      {kind, kind == WorkKind::kernel ? call.subject : 0, call.stack, thread.origin.range()});
}

void launched(ThreadRecorder& thread, const Invocation& invocation, WorkKind kind, Param handle) {
  thread.call.captured = went_into_capture(thread.process(), invocation);
  use_stream(thread, invocation, true);
  if (thread.call.subject == 0) thread.launches(kind, invocation.arguments.get(handle));
  if (thread.call.captured) [[unlikely]] {
    note_node(thread, invocation, kind);
  }
}

void copied(ThreadRecorder& thread, const Invocation& invocation, uint64_t to, uint64_t from,
            uint64_t bytes, bool unified) {
  thread.call.captured = went_into_capture(thread.process(), invocation);
  if (thread.call.captured) note_node(thread, invocation, WorkKind::copy);
  thread.call.bytes = bytes;
  const bool is_async = invocation.arguments.has(Param::stream);
  thread.call.copy = {to, from, true, is_async, unified};
  // Even a blocking copy returns at once unless the host can see one of its ends.
  const auto host_sees = [&](uint64_t address) {
    return address != 0 && !(unified && is_device_only(address));
  };
  const bool waits =
      invocation.row->type.drains != Drains::nothing && (host_sees(to) || host_sees(from));
  thread.call.drains = waits ? Drains::stream : Drains::nothing;
  use_stream(thread, invocation, false);
}

static_assert(offsetof(CUDA_MEMCPY3D_PEER, dstHost) == offsetof(CUDA_MEMCPY3D, dstHost) &&
              offsetof(CUDA_MEMCPY3D_PEER, Depth) == offsetof(CUDA_MEMCPY3D, Depth));

template <typename Shape>
void copied_shape(ThreadRecorder& thread, const Invocation& invocation) {
  const Shape& shape = *invocation.arguments.get<const Shape*>(Param::shape);
  const auto address = [](CUmemorytype type, const void* host, uint64_t unified) {
    if (type == CU_MEMORYTYPE_HOST) return reinterpret_cast<uint64_t>(host);
    return type == CU_MEMORYTYPE_UNIFIED ? unified : 0;
  };
  uint64_t bytes = shape.WidthInBytes * shape.Height;
  if constexpr (requires { shape.Depth; }) bytes *= shape.Depth;
  copied(thread, invocation, address(shape.dstMemoryType, shape.dstHost, shape.dstDevice),
         address(shape.srcMemoryType, shape.srcHost, shape.srcDevice), bytes, true);
}

void describe_graph(ThreadRecorder& thread, const Arguments& arguments) {
  std::vector<Ref> kernels;
  for (const uint64_t function : graph_kernels(arguments.get(Param::graph))) {
    kernels.push_back(thread.process().works.named(WorkKind::kernel, kernel_symbol(function)));
  }
  const uint64_t executable =
      arguments.has(Param::out) ? arguments.result(Param::out) : arguments.get(Param::executable);
  thread.process().works.describe_graph(executable, kernels);
  thread.process().graph_lines.instantiated(executable, arguments.get(Param::graph),
                                            std::move(kernels));
}

[[gnu::hot, gnu::noinline]] void after_success(ThreadRecorder& thread,
                                               const Invocation& invocation) {
  Recorder& process = thread.process();
  Ledger& ledger = process.ledger;
  const Arguments& arguments = invocation.arguments;
  const auto out = [&] { return arguments.result(Param::out); };
  const auto address = [&] { return arguments.get(Param::address); };
  const auto device = [&] { return arguments.get<int>(Param::device); };
  const auto bytes = [&] {
    return arguments.get(Param::bytes) *
           (arguments.has(Param::pitch) ? arguments.result(Param::pitch) : 1);
  };

  switch (invocation.row->effect) {
    case Effect::launch_graph:
      process.graph_lines.launched(arguments.get(Param::executable), thread.call.correlation);
      return launched(thread, invocation, WorkKind::graph, Param::executable);
    case Effect::describe_graph:
      if (arguments.has(Param::out)) made_handle(thread, Held::graph, out());
      return describe_graph(thread, arguments);
    case Effect::begin_capture:
      return process.open_stream_captures.begin();
    case Effect::load_module:
      return made_handle(thread, Held::module, out());
    case Effect::load_library:
      // A runtime loads each of the program's own as it is first needed, and keeps it.
      if (!thread.call.in_runtime) made_handle(thread, Held::module, out(), false);
      return;
    case Effect::unload_code:
      return process.works.code_unloaded();

    case Effect::copy_to_host:
      return copied(thread, invocation, arguments.get(Param::to), 0, bytes(), false);
    case Effect::copy_from_host:
      return copied(thread, invocation, 0, arguments.get(Param::from), bytes(), false);
    case Effect::copy_unified:
      return copied(thread, invocation, arguments.get(Param::to), arguments.get(Param::from),
                    bytes(), true);
    case Effect::copy_2d:
      return copied_shape<CUDA_MEMCPY2D>(thread, invocation);
    case Effect::copy_3d:
      return copied_shape<CUDA_MEMCPY3D>(thread, invocation);
    case Effect::queue_copy:
    case Effect::queue_memset:
      use_stream(thread, invocation, false);
      thread.call.captured = went_into_capture(process, invocation);
      if (!thread.call.captured) return;
      return note_node(
          thread, invocation,
          invocation.row->effect == Effect::queue_copy ? WorkKind::copy : WorkKind::memset);

    case Effect::create_stream:
      made_handle(thread, Held::stream, out());
      return process.devices.streams.set(out(), thread.device());
    case Effect::create_event:
      return made_handle(thread, Held::event, out());
    case Effect::stream_finished:
      return use_stream(thread, invocation, false);
    case Effect::record_event:
    case Effect::wait_for_event:
    case Effect::name_event:
    case Effect::event_finished:
      return place_by_event(thread, invocation.row->effect, arguments.get(Param::event),
                            invocation.stream());
    case Effect::start_profiling:
    case Effect::stop_profiling:
      return process.window.set_profiling(invocation.row->effect == Effect::start_profiling);

    case Effect::allocate_managed:
      return allocated(thread, out(), {MemoryKind::managed, bytes(), current_context()});
    case Effect::allocate_device:
      return allocated(thread, out(), {MemoryKind::device, bytes(), current_context()});
    case Effect::allocate_pinned:
      return allocated(thread, out(), {MemoryKind::pinned, bytes(), current_context()});
    case Effect::register_host:
      return allocated(thread, address(), {MemoryKind::pinned, bytes(), current_context()});
    case Effect::allocate_pooled:
      if (went_into_capture(process, invocation)) return;
      thread.call.from_pool = true;
      return allocated(thread, out(), {ledger.pool_kind(arguments.get(Param::pool)), bytes(), 0});
    case Effect::release:
      thread.call.captured = went_into_capture(process, invocation);
      if (thread.call.captured) ledger.put_back(address(), thread.removed);
      return;
    case Effect::learn_pool:
      return ledger.set_pool(out(), described_kind(arguments));
    case Effect::forget_pool:
      return ledger.forget_pool(arguments.get(Param::pool));

    case Effect::create_physical:
      return created(thread, out(), {described_kind(arguments), bytes(), 0});
    case Effect::retain_physical:
      return ledger.retain_physical(out(), address());
    case Effect::map_physical:
      return ledger.map(address(), arguments.get(Param::handle));
    case Effect::unmap_physical:
      return ledger.unmap(address(), bytes());

    case Effect::retain_primary:
      process.devices.set_primary_context(device(), out());
      process.devices.add(device());
      return host().context_created();
    case Effect::create_context:
      process.devices.add(current_device());
      return host().context_created();
    case Effect::release_primary:
      if (primary_context_is_active(device())) return;
      [[fallthrough]];
    case Effect::reset_primary:
      place_on(thread, device_id(device()));
      return context_destroyed(process, process.devices.primary_context(device()));
    case Effect::destroy_context:
      return context_destroyed(process, address());

    case Effect::none:
    case Effect::end_some_context:
    case Effect::launch_kernel:
    case Effect::destroy_stream:
    case Effect::destroy_event:
    case Effect::name_stream:
    case Effect::release_physical:
    case Effect::forget_graph:
    case Effect::end_capture:
    case Effect::look_up:
    case Effect::claim_cupti:
      return;
  }
}

bool wants_device_memory(Recorder& process, const Invocation& invocation) {
  const Effect effect = invocation.row->effect;
  const Arguments& arguments = invocation.arguments;
  return effect == Effect::allocate_device ||
         (effect == Effect::allocate_pooled &&
          process.ledger.pool_kind(arguments.get(Param::pool)) == MemoryKind::device) ||
         (effect == Effect::create_physical && described_kind(arguments) == MemoryKind::device);
}

[[gnu::cold, gnu::noinline]] void after_failure(ThreadRecorder& thread,
                                                const Invocation& invocation, int result) {
  Recorder& process = thread.process();
  const Arguments& arguments = invocation.arguments;
  const Effect effect = invocation.row->effect;
  if (effect == Effect::release) {
    process.ledger.put_back(arguments.get(Param::address), thread.removed);
  } else if (effect == Effect::release_physical) {
    process.ledger.put_back_physical(arguments.get(Param::handle), thread.removed);
  } else if (result == out_of_memory_error && wants_device_memory(process, invocation)) {
    process.failures.allocation_failed(
        thread, arguments.has(Param::pitch) ? 0 : arguments.get(Param::bytes));
  } else if (effect == Effect::launch_kernel && is_gpu_fault(result) && thread.call.subject == 0 &&
             (load(process.writer.header().flags) & flag_launch_blocking) != 0) {
    thread.launches(WorkKind::kernel, arguments.get(Param::function));
  }
}

}  // namespace

bool ended_capture(int result) {
  return result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
         result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

void after_removal(ThreadRecorder& thread, uint64_t address) {
  thread.call.address = address;
  freeing(thread, thread.removed);
}

// A handle or address is let go of here, before the driver can hand it to another thread.
[[gnu::hot]] void before_call(ThreadRecorder& thread, const Invocation& invocation) {
  Recorder& process = thread.process();
  const Arguments& arguments = invocation.arguments;
  switch (invocation.row->effect) {
    case Effect::launch_kernel:
      return thread.is_to_launch(WorkKind::kernel, arguments.get(Param::function), invocation);
    case Effect::launch_graph:
      return thread.is_to_launch(WorkKind::graph, arguments.get(Param::executable), invocation);
    case Effect::copy_to_host:
    case Effect::copy_from_host:
    case Effect::copy_unified:
    case Effect::copy_2d:
    case Effect::copy_3d:
    case Effect::queue_copy:
    case Effect::queue_memset:
      if (arguments.has(Param::stream)) thread.timer.before_copy(thread.call, invocation);
      return;
    case Effect::release_primary:
    case Effect::reset_primary:
    case Effect::destroy_context:
    case Effect::end_some_context:
    case Effect::begin_capture:
      if (!std::exchange(thread.call.holds_probe, true))
        process.probe.hold(invocation.row->effect != Effect::begin_capture);
      return;
    case Effect::release:
      thread.call.address = arguments.get(Param::address);
      if (thread.call.address == 0) {
        thread.call.scope = WaitScope::never;
        thread.call.drains = Drains::nothing;
      }
      thread.removed = process.ledger.remove(thread.call.address, thread.call.start_ns);
      return freeing(thread, thread.removed);
    case Effect::release_physical:
      thread.removed = process.ledger.release_physical(arguments.get(Param::handle));
      return freeing(thread, thread.removed);
    case Effect::allocate_pooled:
      return thread.causes.look_at_pool(arguments.get(Param::pool));
    case Effect::forget_graph:
      ending_handle(thread, Held::graph, arguments.get(Param::executable));
      process.graph_lines.forget(arguments.get(Param::executable));
      return process.works.forget_graph(arguments.get(Param::executable));
    case Effect::destroy_stream:
      ending_handle(thread, Held::stream, arguments.get(Param::stream));
      return process.devices.streams.set(arguments.get(Param::stream), no_device);
    case Effect::destroy_event:
      return ending_handle(thread, Held::event, arguments.get(Param::event));
    case Effect::unload_code:
      return ending_handle(thread, Held::module, arguments.get(Param::handle));
    default:
      return;
  }
}

// The two most frequent effects are kept out of the large function, whose code is seldom in cache.
[[gnu::hot, gnu::flatten]] void after_call(ThreadRecorder& thread, const Invocation& invocation,
                                           int result) {
  Recorder& process = thread.process();
  const Effect effect = invocation.row->effect;
  if (effect == Effect::launch_kernel && result == CUDA_SUCCESS) [[likely]] {
    launched(thread, invocation, WorkKind::kernel, Param::function);
  } else if (effect == Effect::name_stream) {
    use_stream(thread, invocation, false);
  } else if (effect == Effect::end_capture && ended_capture(result)) {
    process.open_stream_captures.end();
  } else if (result == CUDA_SUCCESS) {
    after_success(thread, invocation);
  } else {
    after_failure(thread, invocation, result);
  }
}

}  // namespace cutrace
