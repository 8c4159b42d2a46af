// Provokes pool-release.
#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed = read_fixed(
      argc, argv, "Takes a buffer from the default pool, returns it and syncs, in every round.",
      "raise the pool's release threshold");
  constexpr unsigned rounds = 100;
  unsigned* done = new_step_counter();
  cudaStream_t stream = new_stream();
  cudaMemPool_t pool = nullptr;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  unsigned long keep = fixed ? 256 * mebibyte : 0;
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));

  const Elapsed elapsed;
  for (unsigned round = 0; round < rounds; ++round) {
    void* scratch = nullptr;
    CHECK(cudaMallocAsync(&scratch, 64 * mebibyte, stream));  // the cause
    step<<<step_blocks, 1, 0, stream>>>(done, 200 * microsecond);
    CHECK(cudaFreeAsync(scratch, stream));
    CHECK(cudaStreamSynchronize(stream));
  }
  return finish(elapsed, done, rounds);
}
