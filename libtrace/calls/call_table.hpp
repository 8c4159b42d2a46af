// The rows of calls.def as constants, and how to read a call's arguments.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "format/layout.hpp"

namespace cutrace {

// What a call means to the tracer, beyond the time that it took.
enum class Effect : uint8_t {
  none,
  retain_primary,
  release_primary,
  reset_primary,
  create_context,
  destroy_context,
  end_some_context,  // which no argument names
  allocate_managed,
  allocate_device,
  allocate_pinned,
  allocate_pooled,
  register_host,
  release,
  learn_pool,
  forget_pool,
  create_physical,
  retain_physical,
  release_physical,
  map_physical,
  unmap_physical,
  launch_kernel,
  launch_graph,
  describe_graph,
  forget_graph,
  begin_capture,
  end_capture,
  load_module,
  load_library,
  unload_code,
  copy_to_host,
  copy_from_host,
  copy_unified,
  copy_2d,
  copy_3d,
  queue_copy,  // within devices
  queue_memset,
  create_stream,
  destroy_stream,
  name_stream,
  stream_finished,
  create_event,
  destroy_event,
  record_event,
  wait_for_event,
  name_event,
  event_finished,
  start_profiling,
  stop_profiling,
  look_up,
  claim_cupti,
};

enum class Param : uint8_t {
  out,         // o  where the call puts its address or handle
  address,     // a
  bytes,       // n  with a pitch, the number of rows
  pitch,       // w  where the call puts the pitch
  stream,      // s
  event,       // e
  function,    // f
  config,      // c  a CUlaunchConfig
  graph,       // g
  executable,  // x  a CUgraphExec
  pool,        // P
  handle,      // h  from cuMemCreate, or a module's
  properties,  // r  CUmemPoolProps or CUmemAllocationProp, which start alike
  location,    // l  a CUmemLocation
  device,      // d  32 bits
  type,        // t  a CUmemAllocationType, 32 bits
  to,          // T
  from,        // F
  shape,       // S  a CUDA_MEMCPY2D or CUDA_MEMCPY3D
  grid_x,      // X  this and the next five have 32 bits
  grid_y,      // Y
  grid_z,      // Z
  block_x,     // U
  block_y,     // V
  block_z,     // W
};             // p and i skip a 64-bit and a 32-bit parameter

inline constexpr std::string_view param_letters = "oanwsefcgxPhrldtTFSXYZUVW";

// Where each parameter lies in a block of arguments: its offset, or -1.
using ParamOffsets = std::array<int8_t, param_letters.size()>;

// A hook holds every argument in a word; CUPTI passes them as a C struct.
consteval ParamOffsets lay_out(std::string_view letters, bool as_struct) {
  ParamOffsets offsets{};
  for (int8_t& offset : offsets) offset = -1;
  int next = 0;
  for (const char letter : letters) {
    const int size =
        as_struct && std::string_view("idtXYZUVW").find(letter) != letters.npos ? 4 : 8;
    next = (next + size - 1) / size * size;
    if (letter != 'i' && letter != 'p') {
      offsets.at(param_letters.find(letter)) = static_cast<int8_t>(next);
    }
    next += size;
  }
  return offsets;
}

class Arguments {
 public:
  Arguments() = default;
  Arguments(const void* base, const ParamOffsets& offsets) : base_(base), offsets_(&offsets) {}

  bool has(Param param) const { return offset(param) >= 0; }

  // Zero for a parameter that the call lacks.
  template <typename T = uint64_t>
  T get(Param param) const {
    T value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T is often a pointer to an opaque struct
    if (has(param)) std::memcpy(&value, static_cast<const char*>(base_) + offset(param), sizeof(T));
    return value;
  }

  // What a successful call stored through a pointer parameter.
  uint64_t result(Param param) const {
    const auto* pointer = get<const uint64_t*>(param);
    return pointer != nullptr ? *pointer : 0;
  }

 private:
  int8_t offset(Param param) const { return (*offsets_)[static_cast<size_t>(param)]; }

  const void* base_ = nullptr;
  const ParamOffsets* offsets_ = nullptr;
};

// What is known of any call that can be timed. The names outlive the process's CUDA calls.
struct CallType {
  std::string_view name, runtime_name;
  CallId id = 0;
  Api api = Api::runtime;
  Category category = Category::other;
  WaitScope scope = WaitScope::maybe;
  Drains drains = Drains::nothing;  // its arguments can narrow this
};

constexpr Drains drains_of(WaitScope scope, Effect effect, std::string_view params) {
  if (scope == WaitScope::context || scope == WaitScope::sync_context) return Drains::device;
  if (scope == WaitScope::sync_event || effect == Effect::event_finished) return Drains::any;
  const bool is_blocking_copy = effect >= Effect::copy_to_host && effect <= Effect::copy_3d &&
                                params.find('s') == params.npos;
  return scope == WaitScope::sync_stream || effect == Effect::stream_finished || is_blocking_copy
             ? Drains::stream
             : Drains::nothing;
}

constexpr Api api_of(std::string_view name) {
  return name.starts_with("cuda") ? Api::runtime : Api::driver;
}

struct CallRow {
  CallType type;
  Effect effect = Effect::none;
  ParamOffsets in_words{}, in_struct{};

  constexpr bool is_recorded() const { return effect < Effect::look_up; }
};

// Pasted, because cuda.h defines many of the plain names as macros.
enum class Row : CallId {
#define CALL(name, ...) of_##name,
#include "calls/calls.def"
};

inline constexpr CallRow call_rows[] = {
#define CALL(name, spellings, runtime_name, category, scope, effect, params)                    \
  {{#name, runtime_name, static_cast<CallId>(Row::of_##name) + 1, api_of(#name),                \
    Category::category, WaitScope::scope, drains_of(WaitScope::scope, Effect::effect, params)}, \
   Effect::effect,                                                                              \
   lay_out(params, false),                                                                      \
   lay_out(params, true)},
#include "calls/calls.def"
};

constexpr const CallRow& row_of(Row row) { return call_rows[static_cast<size_t>(row)]; }

struct CallAlias {
  std::string_view name;
  const CallRow* row;
};

inline constexpr CallAlias call_aliases[] = {
#define CALL(...)
#define ALIAS(name, row) {#name, &row_of(Row::of_##row)},
#include "calls/calls.def"
};

// One exported symbol of a call.
struct Spelling {
  std::string_view symbol;  // a literal, so it ends in a NUL
  const CallRow* row = nullptr;
  bool per_thread = false;  // stream 0 means the thread's own default stream
};

const Spelling* find_spelling(std::string_view symbol);
const CallRow* find_row(std::string_view name);
// The row that stands for a runtime call, or that it takes after. May be null.
const CallRow* row_behind(std::string_view runtime_name);

// "cudaLaunchKernel" for "__cudaLaunchKernel_ptsz_v13000".
std::string_view plain_name(std::string_view symbol);

// The type of a call that has no row. A runtime call takes after the driver call that stands for
// it.
CallType describe_unlisted_call(std::string_view name, CallId id);

}  // namespace cutrace
