#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <memory>

#include "support/own_stack.hpp"
#include "support/tracer_scope.hpp"

namespace cutrace {

// Each counts itself, so this is never more than there are.
inline constinit std::atomic<uint32_t> own_threads{0};

// After pthread_exit in main, a process exits with its last thread, and the tracer's would keep it
// alive. Call it now and then from any of them that shares the program's descriptors.
void exit_if_program_has_ended();

// By ulimit -v. Each thread takes 72 MiB of it, with its stack and its heap.
bool is_address_space_limited();

// Starts a detached thread of the tracer's. Every signal is blocked in it, so that the program's
// signals go to its own threads. Returns 0, or the error.
template <typename Work>
int start_own_thread(Work work) {
  auto owned = std::make_unique<Work>(std::move(work));
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread{};
  const auto run = [](void* argument) -> void* {
    const TracerScope scope;
    has_roomy_stack = true;
    pthread_setname_np(pthread_self(), "cutrace");
    ++own_threads;
    (*std::unique_ptr<Work>(static_cast<Work*>(argument)))();
    --own_threads;
    return nullptr;
  };
  Work* argument = owned.release();
  const int error = pthread_create(&thread, nullptr, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error == 0) {
    pthread_detach(thread);
  } else {
    owned.reset(argument);
  }
  return error;
}

}  // namespace cutrace
