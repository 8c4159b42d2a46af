// Scenarios for the ledger of live allocations.
#include <thread>

#include "tests/programs/scenario.hpp"

// Ends with 2 managed (3,000 bytes), 1 device (5,000) and 2 pinned (7,000 + 8,192) live.
SCENARIO(ledger) {
  managed_memory(1000);
  managed_memory(2000);
  void* managed = managed_memory(4000);
  device_memory(5000);
  void* device = device_memory(6000);
  void* pinned = pinned_memory(7000);
  void* registered = std::aligned_alloc(4096, 8192);
  OK(cudaHostRegister(registered, 8192, cudaHostRegisterDefault));
  OK(cudaHostUnregister(registered));
  OK(cudaHostRegister(registered, 8192, cudaHostRegisterDefault));

  OK(cudaFree(managed));
  OK(cudaFree(device));
  OK(cudaFree(nullptr));
  EXPECT(cudaErrorInvalidValue, cudaFree(managed));
  EXPECT(cudaErrorInvalidValue, cudaFree(pinned));  // the wrong call for it, so it stays live
  EXPECT(cudaErrorMemoryAllocation, cudaMalloc(&device, size_t{1} << 50));
  OK(cudaMalloc(&device, 0));
}

SCENARIO(ledger_pitch) {
  void* memory = nullptr;
  size_t pitch = 0;
  OK(cudaMallocPitch(&memory, &pitch, 100, 7));
  std::printf("%zu\n", pitch * 7);
}

// Threads that are handed each other's addresses. 4 stay live.
SCENARIO(ledger_threads) {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      for (int i = 0; i < 500; ++i) OK(cudaFree(managed_memory(1024)));
      managed_memory(1024);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// A reset frees all but the pool's allocation.
SCENARIO(ledger_reset) {
  managed_memory(1000);
  managed_memory(1000);
  device_memory(2000);
  pinned_memory(3000);
  void* pooled = nullptr;
  OK(cudaMallocAsync(&pooled, 4000, nullptr));
  launch(Kernel::spin, millisecond);
  OK(cudaDeviceReset());
  managed_memory(500);
  launch(Kernel::spin, millisecond);
  OK(cudaDeviceSynchronize());
}

// Ends with 1 of each kind live: 2,000 device bytes, 3,000 pinned and, from CUDA 13, 4,000 managed.
SCENARIO(ledger_pools) {
  cudaStream_t stream = new_stream();
  void* freed = nullptr;
  void* kept = nullptr;
  OK(cudaMallocAsync(&freed, 1000, stream));
  OK(cudaMallocAsync(&kept, 2000, stream));
  OK(cudaFreeAsync(freed, stream));

  const auto from_pool = [&](cudaMemAllocationType type, cudaMemLocationType place, size_t bytes) {
    cudaMemPoolProps properties{};
    properties.allocType = type;
    properties.location = {place, 0};
    cudaMemPool_t pool = nullptr;
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaMallocFromPoolAsync(&kept, bytes, pool, stream));
  };
  from_pool(cudaMemAllocationTypePinned, cudaMemLocationTypeHostNuma, 3000);
#if CUDART_VERSION >= 13000
  from_pool(cudaMemAllocationTypeManaged, cudaMemLocationTypeDevice, 4000);
#endif

  // An allocation that is captured into a graph has not happened.
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&freed, 50'000, stream));
  cudaGraph_t graph = nullptr;
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaStreamSynchronize(stream));
}
