// Only the thread whose turn it is touches the list of threads, so there is no lock. The state is
// constant-initialised, since another library's constructor may read the clock first.
#include "tests/doubles/schedule.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <new>
#include <utility>

namespace doubles::schedule {
namespace {

constexpr uint64_t reading_ns = 50;

struct Thread {
  void* (*run)(void*) = nullptr;
  void* argument = nullptr;
  Thread* next = nullptr;
  pthread_t id{};
  uint64_t due = 0;
  uint64_t place = 0;  // among those that are due at once
  const void* reason = nullptr;
  int destructor_rounds = 0;
  std::atomic<uint32_t> has_turn{0};
};

constinit std::atomic<uint64_t> time_ns{0};
constinit uint64_t wall_offset_ns = 0, last_place = 0;
constinit Thread main_thread;
constinit Thread* threads = nullptr;
constinit pthread_key_t ending_key{};

// Null once the thread has had its last turn.
[[gnu::tls_model("initial-exec")]] constinit thread_local Thread* self = nullptr;

uint64_t real_time(clockid_t clock) {
  timespec time{};
  syscall(SYS_clock_gettime, clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

void give_turn_to(Thread& thread) {
  time_ns = std::max(time_ns.load(), thread.due);
  if (&thread == self) return;
  thread.has_turn = 1;
  syscall(SYS_futex, &thread.has_turn, FUTEX_WAKE_PRIVATE, 1);
}

void await_turn() {
  const int saved_errno = errno;
  while (self->has_turn.exchange(0) == 0)
    syscall(SYS_futex, &self->has_turn, FUTEX_WAIT_PRIVATE, 0, nullptr);
  errno = saved_errno;
}

// Returns who has it now: nobody, if every thread waits for another.
Thread* pass_turn() {
  Thread* first = nullptr;
  for (Thread* thread = threads; thread != nullptr; thread = thread->next) {
    if (thread->due != never && (first == nullptr || std::pair(thread->due, thread->place) <
                                                         std::pair(first->due, first->place))) {
      first = thread;
    }
  }
  if (first != nullptr) give_turn_to(*first);
  return first;
}

// It puts itself off to the last round of destructors, since the others may call CUDA.
void end_thread(void*) {
  if (++self->destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(ending_key, self);
    return;
  }
  Thread** link = &threads;
  while (*link != self) link = &(*link)->next;
  *link = self->next;
  wake(self);
  std::free(self);
  self = nullptr;
  pass_turn();
}

void* run_thread(void* thread) {
  self = static_cast<Thread*>(thread);
  await_turn();
  pthread_setspecific(ending_key, self);
  return self->run(self->argument);
}

void begin() {
  if (time_ns != 0) return;
  time_ns = real_time(CLOCK_MONOTONIC);
  wall_offset_ns = real_time(CLOCK_REALTIME) - time_ns;
  threads = self = &main_thread;
  pthread_key_create(&ending_key, end_thread);
}

[[gnu::constructor]] void on_load() {
  begin();
  pthread_atfork(nullptr, nullptr, [] { (threads = self)->next = nullptr; });
}

}  // namespace

uint64_t read() {
  begin();
  return self != nullptr ? time_ns += reading_ns : time_ns.load();
}

uint64_t wall_offset() {
  begin();
  return wall_offset_ns;
}

bool wait_until(uint64_t moment, const void* reason) {
  begin();
  if (self == nullptr) return false;
  self->due = std::max(moment, time_ns.load());
  self->place = ++last_place;
  self->reason = reason;
  if (pass_turn() != self) await_turn();
  const bool was_woken = self->reason != reason;
  self->reason = nullptr;
  return was_woken;
}

void wake(const void* reason) {
  for (Thread* thread = threads; thread != nullptr; thread = thread->next) {
    if (thread->reason != reason) continue;
    thread->reason = nullptr;
    thread->due = std::min(thread->due, time_ns.load());
  }
}

int start_thread(decltype(pthread_create)* create, pthread_t* id, const pthread_attr_t* attributes,
                 void* (*run)(void*), void* argument) {
  begin();
  // Not from operator new, which a program may have replaced with one that calls CUDA.
  void* memory = std::malloc(sizeof(Thread));
  if (memory == nullptr) return EAGAIN;
  auto* thread = new (memory) Thread{.run = run, .argument = argument};
  if (const int error = create(id, attributes, run_thread, thread)) {
    std::free(memory);
    return error;
  }
  thread->id = *id;
  thread->due = time_ns;
  thread->place = ++last_place;
  thread->next = threads;
  threads = thread;
  return 0;
}

void wait_for_end(pthread_t id) {
  for (Thread* thread = threads; thread != nullptr; thread = thread->next) {
    if (pthread_equal(thread->id, id) == 0) continue;
    wait_until(never, thread);
    return;
  }
}

}  // namespace doubles::schedule
