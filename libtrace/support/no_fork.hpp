#pragma once

namespace cutrace {

// Held around whatever takes a lock of the C library's that fork() does not reset, such as the
// dynamic linker's list, the exit handlers or the locale. A child would find that lock taken by a
// thread that it does not have. So a fork waits for the holders, and new holders wait for the fork.
//
// Each wait ends by itself after two seconds, since the other side may be waiting for a lock that
// this thread holds. They can be nested.
class NoFork {
 public:
  NoFork();
  ~NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;

  // For pthread_atfork.
  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();
};

}  // namespace cutrace
