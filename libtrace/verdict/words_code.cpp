// What the findings say that are about how code is made and loaded.
#include "verdict/wording.hpp"

namespace cutrace {

Words word_first_use(const Wording& w) {
  const std::string inside =
      " inside " + w.call() + '.' +
      (w.has("other_calls_max_ns")
           ? " Other calls of " + w.call() + " took at most " + w.time("other_calls_max_ns") + '.'
           : "");
  if (w.found.is_startup) {
    return {"CUDA's start-up took " + w.time() +
                (w.number("in_other_calls_ns") > 0 ? ", most of it" : ",") + inside,
            "Every process pays this once. Leave it out of timings, or start CUDA early with "
            "cudaFree(0)."};
  }
  const uint64_t compiling_ns = w.number("compiling_ns");
  const std::string compile = "Build machine code for this GPU (nvcc -arch=native)";
  return {"Loading code at its first use took " + w.time() +
              (compiling_ns > 0 ? ", " + w.time("compiling_ns") + " of it compiling PTX" : "") +
              ". " + w.time("in_call_ns") + " was" + inside,
          w.found.is_fault()
              ? compile + ", so that there is nothing to compile."
              : "Warm up before what you time, or set CUDA_MODULE_LOADING=EAGER to load it all at "
                "start-up." +
                    (w.found.measured ? "" : " " + compile + " if it has only PTX.")};
}

Words word_recompiling(const Wording& w) {
  if (w.has("loads")) {
    return {w.gpu_waited() + " while this line loaded code again, at least " + w.count("loads") +
                " times after warm-up.",
            "Load each module once, before the loop, and keep it."};
  }
  return {w.gpu_waited() + " while this line compiled again, at least " + w.count("compilations") +
              " times after warm-up.",
          w.advice("Compile once, keep the module, and pass what changes as an argument.",
                   {{Framework::pytorch,
                     "Pad to a few shapes, or use torch.compile(dynamic=True). "
                     "TORCH_LOGS=recompiles says what changed."},
                    {Framework::jax,
                     "Pad to a few shapes, and call jax.jit once, outside the loop. "
                     "JAX_EXPLAIN_CACHE_MISSES=1 says what changed."},
                    {Framework::triton,
                     "Pass what changes as a plain argument, not as tl.constexpr, or list it in "
                     "do_not_specialize."},
                    {Framework::cupy,
                     "Keep the kernel's source the same, and pass what changes as an argument."}})};
}

Words word_autotuning(const Wording& w) {
  const bool is_triton = w.found.other_culprit == triton_tuner;
  return {
      std::string(w.found.other_culprit) + " searched for the fastest kernel at least " +
          w.count("searches") + " times after warm-up, which took " + w.time_a_step() +
          ". It does so at each new shape.",
      is_triton
          ? "Take what keeps changing out of triton.autotune's key, or round it to a few values."
          : w.advice("Pad to a few shapes, or keep each shape's result.",
                     {{Framework::pytorch,
                       "Set torch.backends.cudnn.benchmark = False, or pad to a few shapes."}})};
}

Words word_debug_setting(const Wording& w) {
  const std::string setting(w.found.other_culprit);
  if (setting == device_debug_setting) {
    return {"Kernels that were built with nvcc -G, which turns optimisation off, ran for " +
                w.time_a_step() + ". The longest was " + w.culprit() + '.',
            "Build without -G. For source lines, use -lineinfo."};
  }
  if (setting == anomaly_detection_setting) {
    return {"PyTorch's anomaly detection is on. Its tracebacks and checks took " + w.time_a_step() +
                '.',
            "It is for debugging: remove set_detect_anomaly(True) or detect_anomaly()."};
  }
  if (setting == nan_checks_setting) {
    return {"JAX checks every result on the host, which took " + w.time_a_step() + '.',
            "It is for debugging: turn jax_debug_nans and jax_debug_infs off."};
  }
  return {setting + " is set, and what it affects took " + w.time_a_step() + '.',
          "It is for debugging: unset it."};
}

}  // namespace cutrace
