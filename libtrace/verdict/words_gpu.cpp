// What the findings say that are about the GPU's work.
#include "verdict/wording.hpp"

namespace cutrace {

Words word_launch_bound(const Wording& w) {
  return {(w.has("mean_running_ns")
               ? w.count("launches", "kernel or copy", "kernels and copies") + " ran for " +
                     w.time("mean_running_ns") + " each, and " + w.gpu() + " then waited " +
                     w.time("mean_gap_ns") + " for the next: " + w.time() + " in all."
               : w.count("launches", "launch", "launches") + " were " + w.time("mean_gap_ns") +
                     " apart, " + w.time() + " in all, and " + w.gpu() + " kept up with them.") +
              " The most frequent was " + w.culprit() + '.',
          w.advice("Capture them in a CUDA graph, or fuse them into fewer.",
                   {{Framework::pytorch,
                     "Capture them in a CUDA graph, with torch.compile(mode=\"reduce-overhead\") "
                     "or torch.cuda.graph(), or use larger batches."},
                    {Framework::jax,
                     "Put the whole step under one jax.jit, and its loop in jax.lax.scan."},
                    {Framework::cupy,
                     "Fuse them with cupy.fuse, or capture them in a CUDA graph with "
                     "Stream.begin_capture()."}})};
}

Words word_underfilled_gpu(const Wording& w) {
  Words words{
      "The " + w.culprit() + " ran" + w.gpu_after("on") + " for " + w.time() + " in " +
          w.count("launches", "launch", "launches") + ", as " + w.fill() + '.',
      w.advice("Share its work out over enough blocks and threads to fill every SM.",
               {{Framework::pytorch,
                 "Give it more to do at once: a larger batch, or one call for many tensors."},
                {Framework::triton,
                 "Share its work out over a larger grid, with a program for each SM at least."}})};
  if (w.has("room_for_blocks")) {
    words.summary += " There is room for " + w.count("room_for_blocks") +
                     " such blocks at once, at " +
                     format_share(w.number<double>("occupancy_share"), 1.0) + " occupancy.";
  }
  return words;
}

Words word_no_tensor_cores(const Wording& w) {
  const bool has_tf32 = w.number("compute_major") >= 8;
  return {
      "Matrix products ran" + w.gpu_after("on") + " for " + w.time_a_step() +
          " in plain FP32, and left the tensor cores unused. The longest was " + w.culprit() + '.',
      (has_tf32
           ? w.advice("Use TF32, as with cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH), or "
                      "BF16.",
                      {{Framework::pytorch,
                        "Call torch.set_float32_matmul_precision(\"high\"), leave "
                        "torch.backends.cudnn.allow_tf32 on, or use torch.autocast."},
                       {Framework::jax,
                        "Set jax_default_matmul_precision to \"tensorfloat32\", or use bfloat16."},
                       {Framework::cupy, "Set CUPY_TF32=1, or use float16."}})
           : w.advice("Use FP16.", {{Framework::pytorch, "Use FP16, with torch.autocast."}})) +
          " Results get less precise."};
}

Words word_hot_line(const Wording& w) {
  const uint64_t culprit_ns = w.number("culprit_ns");
  return {w.gpu("The GPU") + " is the limit, and this line has " +
              format_share(w.found.time_ns, w.number("busy_ns")) + " of its work" +
              (culprit_ns >= w.found.time_ns - w.found.time_ns / 10 ? ", in "
               : culprit_ns > w.found.time_ns / 2                   ? ", mostly in "
                                                                    : ". Its longest is ") +
              w.culprit() + '.',
          w.analysis.capture.work(w.found.culprit).kind == WorkKind::copy
              ? "To go faster, copy less, or copy in another stream while kernels run."
          : !w.analysis.capture.rows<KernelLineBlock>().empty()
              ? "To see which of the kernel's lines are slow, add --table kernel-lines."
              : w.advice("To see which of the kernel's lines are slow, run cutrace lines.",
                         {{Framework::pytorch,
                           "To go faster, use a cheaper operator or a smaller type there, or "
                           "torch.compile. To look inside, run cutrace lines."},
                          {Framework::jax,
                           "To go faster, use a cheaper operation or a smaller type there. To look "
                           "inside, run cutrace lines."}})};
}

}  // namespace cutrace
