// What the findings say that are about memory and copies.
#include "verdict/wording.hpp"

namespace cutrace {

Words word_pageable_copy(const Wording& w) {
  return {
      w.call() + " blocked for " + w.time() + " in " + w.count("calls", "call", "calls") +
          ", while it copied " + w.bytes("copied_bytes") + " of pageable memory." +
          (w.has("rate_gb_per_s")
               ? " It got " + w.rate("rate_gb_per_s") + ", and pinned memory gets about " +
                     w.rate("link_gb_per_s") + '.'
               : ""),
      w.advice("Pin the host buffer once, with cudaMallocHost or cudaHostRegister.",
               {{Framework::pytorch,
                 "Keep the host's tensor in pinned memory (pin_memory=True), and copy with "
                 "non_blocking=True."},
                {Framework::cupy,
                 "Make the host's array once, with cupyx.empty_pinned(), and reuse it."},
                {Framework::jax,
                 "Keep the data on the GPU, or jax.device_put() the next batch a step ahead."}})};
}

Words word_pool_release(const Wording& w) {
  return {w.call() + " spent " + w.time() + " in " + w.count("calls", "call", "calls") +
              " on growing a pool" + w.gpu_after("of") + " that had just shrunk, by " +
              w.bytes("mean_released_bytes") + " on average.",
          "A pool releases memory at each sync. Raise cudaMemPoolAttrReleaseThreshold to what the "
          "loop needs."};
}

Words word_alloc_churn(const Wording& w) {
  const bool by_free = w.found.category == Category::free;
  const std::string other = printable(w.found.other_call);
  Words words{
      (by_free ? other + " and " + w.call() : w.call() + " and " + other) + " took " +
          w.time("in_calls_ns") + " for " + w.count("buffers", "buffer", "buffers") + " of " +
          w.bytes("mean_bytes") + " that lived for " + w.time("mean_life_ns") + ", on average.",
      by_free ? w.advice(
                    "Let the framework keep its cache, and do not empty it in the loop.",
                    {{Framework::pytorch,
                      "Let PyTorch keep its cache: take torch.cuda.empty_cache() out of the loop."},
                     {Framework::cupy,
                      "Let CuPy keep its pool: take free_all_blocks() out of the loop, and leave "
                      "set_allocator() alone."}})
              : "Allocate once and reuse the buffer, or take it from a pool with cudaMallocAsync."};
  if (w.number("waiting_ns") >= w.found.time_ns / 10) {
    words.summary += " The frees also waited " + w.time("waiting_ns") + " for the GPU.";
  }
  if (w.has("fault_ns")) {
    words.summary += " Touching each new buffer took " + w.time("fault_ns") + " in page faults.";
    words.advice = "Allocate once and reuse the buffer.";
  }
  return words;
}

Words word_costly_query(const Wording& w) {
  if (w.has("buffers")) {
    return {printable(w.found.other_culprit) + " sets itself up in a loop. " +
                word_alloc_churn(w).summary,
            "Create its handle or plan once, and keep it."};
  }
  return {w.call() + " took " + w.time() + " in " +
              w.count("slow_calls", "slow call", "slow calls") + ", " + w.time("mean_ns") +
              " each.",
          "Make the call once, before the loop, and keep what it gives."};
}

std::string leak_advice(std::string_view things) {
  if (things == "tensors") {
    return "Find what keeps them, such as a list or a running sum. Keep .item() or "
           ".detach().cpu() there instead.";
  }
  return things.empty() ? "Free them or reuse them, or memory will run out in a longer run."
                        : "Make them once and reuse them, or destroy each when it is done.";
}

Words word_leak(const Wording& w) {
  const std::string things(w.found.other_culprit);
  return {"Live " + (things.empty() ? "allocations from " + w.call() : things) +
              " grew steadily for " + w.time("growing_ns") + ", to " + w.count("live") +
              (w.has("live_bytes") ? " (" + w.bytes("live_bytes") + ')' : "") + ". " +
              w.count("freed") + " were freed.",
          leak_advice(things)};
}

Words word_ping_pong(const Wording& w) {
  const bool has_kernel = w.found.culprit != 0;
  const std::string turns = " took turns on " + w.bytes("touched_bytes") + " of managed memory";
  const std::string took = ", which took " + w.time("paging_ns") + '.';
  if (w.has("gpus")) {
    return {(w.number("gpus") > 2
                 ? w.count("gpus") + " GPUs"
                 : "GPU " + w.count("first_gpu") + " and GPU " + w.count("second_gpu")) +
                turns + (has_kernel ? ", in " + w.culprit() : "") + ". " +
                w.bytes("between_gpus_bytes") + " moved between them" + took,
            "Keep it on one GPU, or give each GPU a buffer of its own and copy only what another "
            "needs."};
  }
  return {"The host and " + (has_kernel ? w.culprit() : w.gpu()) + turns + ". " +
              w.bytes("to_device_bytes") + " moved to " + w.gpu() + " and " +
              w.bytes("to_host_bytes") + " back" + took,
          "Keep it on one side: do the host's step on the GPU too, or give each side a buffer of "
          "its own."};
}

Words word_page_faults(const Wording& w) {
  const uint64_t fault_ns = w.number("fault_ns");
  return {"Page faults took " + w.time("fault_ns") + " (" +
              format_share(fault_ns, std::max(w.number("running_ns"), fault_ns)) + ") of " +
              w.count("runs", "run", "runs") + " of " + w.culprit() + ", and moved " +
              w.bytes("moved_bytes") + " to " + w.gpu() + '.',
          "Prefetch the memory with cudaMemPrefetchAsync before the launch."};
}

// A report gives the same sentence where the effect makes no finding.
Words word_managed_count(const Wording& w) {
  return {describe_count_effect(w.analysis, w.analysis.managed_effect.value_or(CountEffect{}),
                                MemoryKind::managed),
          "Keep idle buffers in pinned memory (cudaMallocHost), or carve them out of one managed "
          "allocation."};
}

Words word_small_copies(const Wording& w) {
  return {w.count("copies") + " copies of " + w.bytes("mean_bytes") + " on average took " +
              w.time() + w.gpu_after("on") + ". That is " + w.rate("rate_gb_per_s") +
              ", and one large copy gets about " + w.rate("link_gb_per_s") + '.',
          w.advice("Make one copy of them all. For rows, use cudaMemcpy2D, and for scattered "
                   "pieces, cudaMemcpyBatchAsync.",
                   {{Framework::pytorch,
                     "Join the tensors with torch.stack() or torch.cat(), and copy them once."},
                    {Framework::cupy, "Join the arrays with stack(), and copy them once."},
                    {Framework::jax, "Join the arrays with numpy.stack(), and pass them once."}})};
}

}  // namespace cutrace
