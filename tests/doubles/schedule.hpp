// Virtual time, and whose turn it is. One thread of the process runs at a time. When it waits, the
// turn goes to the thread that is due first, and the clock jumps to that moment. So a run is the
// same however busy the machine is, and waiting takes no real time.
#pragma once

#include <pthread.h>

#include <cstdint>

namespace doubles::schedule {

constexpr uint64_t never = UINT64_MAX;

// On CLOCK_MONOTONIC, from which it starts. Each reading takes a few nanoseconds, so that no call
// takes none and a loop that watches the clock ends.
uint64_t read();

// What the wall clock is ahead by.
uint64_t wall_offset();

// Gives up the turn until that moment, or until `wake` names the reason. True if it was woken.
bool wait_until(uint64_t moment, const void* reason = nullptr);
void wake(const void* reason);

// Runs `create`, which is the C library's pthread_create, for a thread that takes turns.
int start_thread(decltype(pthread_create)* create, pthread_t* id, const pthread_attr_t* attributes,
                 void* (*run)(void*), void* argument);

// Returns once that thread needs no more turns.
void wait_for_end(pthread_t id);

}  // namespace doubles::schedule
