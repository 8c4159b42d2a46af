#include "support/own_thread.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace cutrace {
namespace {

// It opens no descriptor, which the program could see. A main thread that has ended has no `exe`,
// but is still listed. The list has a link for each thread, and two more.
bool program_has_ended() {
  char letter = 0;
  if (readlink("/proc/self/exe", &letter, 1) >= 0 || errno != ENOENT) return false;
  const uint32_t own = own_threads;
  struct stat list {};
  return stat("/proc/self/task", &list) == 0 && list.st_nlink == own + 3 && own == own_threads;
}

}  // namespace

bool is_address_space_limited() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

// On a new thread, since the exit handlers wait for the tracer's, and may call CUDA.
void exit_if_program_has_ended() {
  static constinit std::atomic<bool> is_leaving{false};
  if (!program_has_ended() || is_leaving.exchange(true)) return;
  const auto leave = [](void*) -> void* {
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    std::exit(0);
  };
  if (pthread_t thread{}; pthread_create(&thread, nullptr, leave, nullptr) == 0) {
    pthread_detach(thread);
  } else {
    is_leaving = false;
  }
}

}  // namespace cutrace
