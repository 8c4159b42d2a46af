// A library that uses a shared runtime, from its constructor too, as a Python extension might.
#include <unistd.h>

#include "tests/programs/scenario.hpp"

namespace {

[[gnu::constructor]] void on_load() {
  if (std::getenv("PLUGIN_DELAY") != nullptr) usleep(200'000);
  OK(cudaFree(managed_memory(1024)));
}

[[gnu::destructor]] void on_unload() {
  std::printf("sync in a library's destructor: %d\n", cudaStreamSynchronize(nullptr));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void plugin_work(int times) {
  for (int i = 0; i < times; ++i) OK(cudaFree(managed_memory(1024)));
}
