// What the findings say that are about the host's threads.
#include "verdict/wording.hpp"

namespace cutrace {

Words word_host_work(const Wording& w) {
  const uint64_t first_ns = w.number("first_line_ns");
  const bool is_all = first_ns >= w.found.time_ns - w.found.time_ns / 10;
  return {
      w.gpu_waited() + " while " +
          (w.found.after != 0 ? "the code between two CUDA calls ran."
           : is_all           ? "this line ran."
                              : "the host computed, " + format_share(first_ns, w.found.time_ns) +
                          " of it at this line."),
      w.found.other_culprit == data_loader
          ? "Give the DataLoader more num_workers, or do this on the GPU."
          : w.advice(
                "Make it faster, do it on the GPU, or have another thread prepare it while the GPU "
                "is busy.",
                {{Framework::pytorch,
                  "Vectorise it, do it on the GPU, or move it into a DataLoader with num_workers."},
                 {Framework::jax,
                  "Do it with jax.numpy inside the jitted step, or prepare it ahead in another "
                  "process."},
                 {Framework::cupy, "Vectorise it, or do it with CuPy instead of NumPy."}})};
}

Words word_host_blocked(const Wording& w) {
  if (w.found.other_culprit == starting_workers) {
    return {w.gpu_waited() + " while a DataLoader started and ended its workers.",
            "Pass it persistent_workers=True."};
  }
  if (w.found.other_culprit == data_loader) {
    return {w.gpu_waited() + " for a DataLoader's next batch.",
            "Give it more num_workers, with persistent_workers=True, or make each sample cheaper "
            "to load."};
  }
  return {w.gpu_waited() + " while this line slept, read, or waited for another thread or process.",
          "Do that ahead of time, on other threads, while the GPU is busy."};
}

Words word_gil_wait(const Wording& w) {
  return {w.gpu_waited() + " while this line, on another thread, held Python's GIL.",
          "Move that work to another process, as with ProcessPoolExecutor, or into a library that "
          "releases the GIL."};
}

Words word_python_gc(const Wording& w) {
  return {w.gpu_waited() + " while Python collected garbage" +
              (w.has("longest_ns") ? ", up to " + w.time("longest_ns") + " at a time." : "."),
          "Call gc.freeze() after setting up, raise gc.set_threshold(), and keep gc.collect() out "
          "of the loop."};
}

Words word_cpu_starved(const Wording& w) {
  return {w.gpu_waited() + " while its thread was ready to run, and had no core.",
          "Run fewer workers or threads (OMP_NUM_THREADS), or allow more cores: see taskset, "
          "--cpus-per-task, and the container's CPU limit."};
}

}  // namespace cutrace
