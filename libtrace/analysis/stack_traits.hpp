// What a stack's frames tell of the code that it is in.
#pragma once

#include <unordered_map>

#include "model/capture.hpp"

namespace cutrace {

enum class Framework : uint8_t { none, python, pytorch, jax, cupy, triton };

struct StackTraits {
  Framework framework = Framework::none;  // the innermost
  bool compiles = false, tunes = false;   // in a compiler; in a search among kernels
  bool in_backward = false;
  bool keeps_traceback = false;  // for PyTorch's anomaly detection
  bool checks_for_nans = false;  // for JAX's jax_debug_nans or jax_debug_infs
  bool in_loader = false;        // PyTorch's DataLoader
  bool handles_workers = false;  // it starts or ends processes
  bool awaits_workers = false;   // other processes of the program's, or their results
  bool in_threading = false;     // Python's locks, queues and futures
  bool reads_jax_value = false;  // it brings an array to the host
  bool fetches = false;          // a client's request
  bool leaves_job = false;       // PyTorch ends its communicators
};

class Traits {
 public:
  explicit Traits(const Capture& capture);

  const StackTraits& of(StackRef stack) const;
  // The stack's own, or else the one that the process used.
  Framework framework_at(StackRef stack) const;

 private:
  const Capture& capture_;
  Framework of_process_ = Framework::none;
  mutable std::unordered_map<StackRef, StackTraits> known_;
};

}  // namespace cutrace
