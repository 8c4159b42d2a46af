// Provokes launch-bound.
#include "step.cuh"

int main(int argc, char** argv) {
  using namespace workload;
  const bool fixed = read_fixed(argc, argv, "Launches 100 tiny kernels in every round.",
                                "capture them once, and replay the graph");
  constexpr unsigned rounds = 50, kernels = 100;
  unsigned* done = new_step_counter();
  cudaStream_t stream = new_stream();
  const auto launch_all = [&] {
    for (unsigned i = 0; i < kernels; ++i)
      step<<<step_blocks, 1, 0, stream>>>(done, 0);  // the cause
  };
  cudaGraphExec_t replay = nullptr;
  if (fixed) {
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch_all();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&replay, graph, 0));
  }

  const Elapsed elapsed;
  for (unsigned round = 0; round < rounds; ++round) {
    if (fixed) {
      CHECK(cudaGraphLaunch(replay, stream));
    } else {
      launch_all();
    }
    CHECK(cudaStreamSynchronize(stream));
  }
  return finish(elapsed, done, rounds * kernels);
}
