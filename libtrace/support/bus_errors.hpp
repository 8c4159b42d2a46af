// A store into a mapped file raises SIGBUS once the file is cut short, or its disk refuses the
// page. The tracer catches those in its own ranges. Every other SIGBUS goes where it would have
// gone, and the program sets and reads its own disposition and masks as if nothing stood in
// between.
#pragma once

#include <csignal>
#include <cstddef>
#include <span>

namespace cutrace {

class FaultOwner {
 public:
  // Runs in the handler. The access is tried again afterwards, unless this returns false.
  virtual bool repair() noexcept = 0;

 protected:
  ~FaultOwner() = default;
};

// The first one installs the handler.
void catch_bus_errors(std::span<std::byte> range, FaultOwner& owner);
void stop_catching_bus_errors(const FaultOwner& owner);

// Gives a forked child the program's disposition back.
void forget_bus_errors_in_child();

// While one lives, the signal has the program's own disposition, for the C library to read or
// change. The handler then goes back in front of whatever that has become.
class ProgramsDisposition {
 public:
  explicit ProgramsDisposition(int signal);
  ~ProgramsDisposition();
  ProgramsDisposition(const ProgramsDisposition&) = delete;
  ProgramsDisposition& operator=(const ProgramsDisposition&) = delete;

 private:
  bool locked_ = false, lent_ = false;
  sigset_t mask_;
};

// A fault kills a thread that blocks the signal, so such a thread unblocks it while it runs the
// tracer's code. Clear this whenever the thread's mask may have changed.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool takes_bus_errors = false;

// Returns whether block_bus_errors() must follow.
[[gnu::cold]] bool unblock_bus_errors();
[[gnu::cold]] void block_bus_errors();

}  // namespace cutrace
