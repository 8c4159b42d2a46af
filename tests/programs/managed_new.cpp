// Replaces operator new with one that calls CUDA, and prints how often it did.
#include <new>

#include "tests/programs/scenario.hpp"

namespace {

thread_local bool armed = false;
int allocations = 0;

}  // namespace

void* operator new(size_t bytes) {
  if (armed) {
    ++allocations;
    armed = false;  // the doubles' own containers come through here too
    OK(cudaFree(managed_memory(bytes)));
    armed = true;
  }
  return std::malloc(bytes);
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

SCENARIO(replaced_new) {
  armed = true;
  for (int i = 0; i < 5; ++i) operator delete(operator new(100));
  armed = false;
  std::printf("%d\n", allocations);
}
