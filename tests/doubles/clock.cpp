// The clock's double. Preloaded, it puts the program, the other doubles and the tracer on virtual
// time, by standing in for the C library's ways to read the time and to wait.
//
// A wait that is not here, such as for input or for a child, keeps the turn, and time stands still
// meanwhile. So threads that wait for each other in another way, as on a semaphore or for the
// dynamic linker's lock, would wait for ever: such a program runs on the real clock.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <ctime>
#include <string_view>

#include "tests/doubles/schedule.hpp"

using namespace doubles;

namespace {

constexpr uint64_t second_ns = 1'000'000'000;

uint64_t nanoseconds_in(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * second_ns + static_cast<uint64_t>(time.tv_nsec);
}

// A condition variable does not tell which clock it is on, but the two are decades apart.
uint64_t moment_of(const timespec& deadline) {
  const uint64_t ns = nanoseconds_in(deadline);
  return ns >= schedule::wall_offset() ? ns - schedule::wall_offset() : ns;
}

int sleep_for(uint64_t ns) {
  schedule::wait_until(schedule::read() + ns);
  return 0;
}

int wait_on(pthread_cond_t* condition, pthread_mutex_t* mutex, uint64_t moment) {
  pthread_mutex_unlock(mutex);
  const bool was_woken = schedule::wait_until(moment, condition);
  pthread_mutex_lock(mutex);
  return was_woken ? 0 : ETIMEDOUT;
}

template <typename Function>
Function* next(Function*, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

void double_wait_until(uint64_t moment) { schedule::wait_until(moment); }

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME)
    return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const uint64_t ns = schedule::read() + (clock == CLOCK_REALTIME ? schedule::wall_offset() : 0);
  *time = {static_cast<time_t>(ns / second_ns), static_cast<long>(ns % second_ns)};
  return 0;
}

// The tracer reckons time from the cycle counter where this file says that the kernel does.
int open64(const char* path, int flags, ...) {
  if (std::string_view(path).ends_with("/current_clocksource")) {
    errno = ENOENT;
    return -1;
  }
  va_list rest;
  va_start(rest, flags);
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = creates ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return openat(AT_FDCWD, path, flags, mode);
}

int usleep(useconds_t microseconds) { return sleep_for(uint64_t{microseconds} * 1000); }

int nanosleep(const timespec* length, timespec*) { return sleep_for(nanoseconds_in(*length)); }

int clock_nanosleep(clockid_t, int flags, const timespec* time, timespec*) {
  if ((flags & TIMER_ABSTIME) == 0) return sleep_for(nanoseconds_in(*time));
  schedule::wait_until(moment_of(*time));
  return 0;
}

int sched_yield() noexcept { return sleep_for(10'000); }

int pause() {
  for (;;) schedule::wait_until(schedule::never);
}

// A mutex that is taken is held by a thread that waits, so time has to pass.
int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  for (uint64_t ns = 1000;; ns = std::min<uint64_t>(2 * ns, 100'000)) {
    if (const int result = pthread_mutex_trylock(mutex); result != EBUSY) return result;
    sleep_for(ns);
  }
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return wait_on(condition, mutex, schedule::never);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* deadline) {
  return wait_on(condition, mutex, moment_of(*deadline));
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t,
                           const timespec* deadline) {
  return wait_on(condition, mutex, moment_of(*deadline));
}

int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  schedule::wake(condition);
  return 0;
}

// Waking more than one is allowed.
int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  return pthread_cond_broadcast(condition);
}

int pthread_create(pthread_t* id, const pthread_attr_t* attributes, void* (*run)(void*),
                   void* argument) noexcept {
  return schedule::start_thread(next(pthread_create, "pthread_create"), id, attributes, run,
                                argument);
}

int pthread_join(pthread_t id, void** result) {
  schedule::wait_for_end(id);
  return next(pthread_join, "pthread_join")(id, result);
}
}
