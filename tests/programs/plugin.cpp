// A library that uses a shared runtime, from its constructor too, as a Python extension might.
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

[[gnu::constructor]] void on_load() {
  if (std::getenv("PLUGIN_DELAY") != nullptr) usleep(200'000);
  OK(cudaFree(managed_memory(1024)));
}

std::thread* worker = nullptr;
std::atomic<bool> has_started{false}, must_stop{false};

[[gnu::destructor]] void on_unload() {
  must_stop = true;
  if (worker != nullptr) worker->join();
  std::printf("sync in a library's destructor: %d\n", cudaStreamSynchronize(nullptr));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void plugin_work(int times) {
  for (int i = 0; i < times; ++i) OK(cudaFree(managed_memory(1024)));
}

// Its last calls come while the destructor waits for it, and the sync is the library's first.
extern "C" [[gnu::visibility("default")]] void plugin_start_worker() {
  worker = new std::thread([] {
    for (; !must_stop; has_started = true) plugin_work(1);
    plugin_work(1);
    OK(cudaStreamSynchronize(nullptr));
  });
  while (!has_started) usleep(1000);
}
