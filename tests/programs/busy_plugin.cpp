// Built twice, to the same code from different lines.
#include <cstdint>

extern "C" void work() {
#ifndef AGAIN
  for (uint64_t round = 0; round < 5'000'000; ++round) asm volatile("");  // once
#else
  for (uint64_t round = 0; round < 5'000'000; ++round) asm volatile("");  // again
#endif
}

extern "C" void work_for_long() {
  for (int i = 0; i < 100; ++i) work();
}
