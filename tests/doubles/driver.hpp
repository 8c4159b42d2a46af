// What the files of the driver's double share.
#pragma once

#include <cupti.h>

#include "tests/doubles/gpu_model.hpp"

namespace doubles {

GpuModel& gpu();

inline bool is_device(int ordinal) { return ordinal >= 0 && ordinal < device_count(); }

// What a call must return before it does anything, or 0.
int refusal();
// From that moment, every call fails. Work that has not ended by then gets no record.
void set_sticky_error(int error, uint64_t moment);

// Schedules work under the open call's correlation id, tells CUPTI, and returns it with its times.
GpuWork submit(Stream* stream, GpuWork work, uint64_t ns);
void tell_cupti(const GpuWork& work);

inline bool has_faulted() { return refusal() >= CUDA_ERROR_ILLEGAL_ADDRESS; }
inline bool waits_for_gpu(std::string_view call) { return call.find("Synchronize") != call.npos; }

// Runs `body` between CUPTI's callbacks. The parameters are in the real CUPTI's own structs.
template <typename Parameters, typename Body>
CUresult traced(const char* name, const Parameters& parameters, Body&& body) {
  if (const int refused = refusal()) return static_cast<CUresult>(refused);
  ApiCall call{false, name, &parameters};
  double_tools()->enter(call);
  const bool was_sound = !has_faulted();
  call.result = body();
  if (was_sound && has_faulted() && waits_for_gpu(name)) call.result = refusal();
  double_tools()->leave(call);
  return static_cast<CUresult>(call.result);
}

// For a call whose arguments the tracer has no reason to read.
template <typename Body>
CUresult traced(const char* name, Body&& body) {
  return traced(name, 0, body);
}

// Stores an answer, and succeeds.
template <typename Value>
int answer(Value* out, std::type_identity_t<Value> value) {
  *out = value;
  return 0;
}

}  // namespace doubles
