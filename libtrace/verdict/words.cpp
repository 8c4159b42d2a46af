// What each finding says, from its figures.
#include "verdict/words.hpp"

#include "findings/finders.hpp"
#include "verdict/wording.hpp"

namespace cutrace {
namespace {

struct Words {
  std::string summary, advice;
};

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
          2 * compiling_ns > w.found.time_ns
              ? compile + ", so that there is nothing to compile."
              : "Warm up before what you time, or set CUDA_MODULE_LOADING=EAGER to load it all at "
                "start-up." +
                    (w.found.measured ? "" : " " + compile + " if it has only PTX.")};
}

Words word_launch_blocking(const Wording& w) {
  return {"CUDA_LAUNCH_BLOCKING=1 makes each launch wait for its kernel. " +
              w.count("launches", "launch", "launches") + " took " + w.time() + '.',
          "It is for debugging: unset it, so that the host runs beside the GPU. The kernels' own "
          "time stays."};
}

Words word_queue_full(const Wording& w) {
  return {w.count("calls", "call", "calls") + " spent " + w.time() +
              " waiting for room in the launch queue" + w.gpu_after("of") +
              ", which holds about 1,000.",
          w.gpu("The GPU") + " is the limit, and not the launches, so speed up " + w.culprit() +
              ". If the host has other work meanwhile, make fewer and larger launches."};
}

Words word_readback_stall(const Wording& w) {
  Words words{w.count("copies", "small copy", "small copies") + w.gpu_after("from") +
                  " to the host blocked it for " + w.time() + '.',
              "Keep the values on the GPU, and read them back together, less often."};
  if (!w.has("gpu_idle_ns")) return words;
  const double share = w.analysis.event_share();
  words.summary += " Around them " + w.gpu() + " stood idle for " + w.time("gpu_idle_ns") +
                   (share < 1 ? ", in " + w.analysis.events_held() + '.' : ".");
  if (static_cast<double>(w.number("gpu_idle_ns")) <
      pattern_share * share * static_cast<double>(w.found.time_ns)) {
    words.advice = w.gpu("The GPU") + " was busy for the rest, so the time goes to " + w.culprit() +
                   ". Reading back less often wins only that idle time.";
  }
  return words;
}

Words word_pageable_copy(const Wording& w) {
  return {
      w.call() + " blocked for " + w.time() + " in " + w.count("calls", "call", "calls") +
          ", while it copied " + w.bytes("copied_bytes") + " of pageable memory.",
      "Pin the host buffer (cudaMallocHost; pin_memory in PyTorch), and the call returns at once."};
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
  Words words{(by_free ? other + " and " + w.call() : w.call() + " and " + other) + " took " +
                  w.time() + " for " + w.count("buffers", "buffer", "buffers") + " of " +
                  w.bytes("mean_bytes") + " that lived for " + w.time("mean_life_ns") +
                  ", on average.",
              by_free ? "Let the framework keep its cache: take empty_cache() and similar calls "
                        "out of the loop."
                      : "Allocate once and reuse the buffer, or take it from a pool."};
  if (w.number("waiting_ns") >= w.found.time_ns / 10) {
    words.summary += " The frees also waited " + w.time("waiting_ns") + " for the GPU.";
  }
  return words;
}

std::string fill_of(const Wording& w) {
  const bool is_green = w.has("green_context_sms");
  return describe_fill(w.number("blocks"), w.number("threads_per_block"),
                       w.number(is_green ? "green_context_sms" : "gpu_sms"), is_green);
}

std::string awaited(const Wording& w, Ref work) {
  return w.analysis.describe(work,
                             w.analysis.capture.work(work).kind == WorkKind::graph ? 140 : 72);
}

std::string measured_wait_summary(const Wording& w, const std::string& culprit) {
  // With less of the wait than this, the first culprit is named as one among several.
  constexpr double sole_culprit_share = 0.9;
  const bool is_whole = !w.has("in_other_findings_ns");
  const bool is_sole =
      w.number("culprits") == 1 ||
      (is_whole && static_cast<double>(w.number("culprit_ns")) >=
                       sole_culprit_share * static_cast<double>(w.number("waiting_ns")));
  return w.call() + " spent " + w.time("waiting_ns") + " of its " + w.time("total_ns") +
         (is_whole ? "" : " elsewhere") + " waiting for " +
         (is_sole    ? ""
          : is_whole ? "GPU work, longest (" + w.time("culprit_ns") + ") for "
                     : "GPU work such as ") +
         culprit + ". Its own cost was " + w.time("own_ns") + '.';
}

std::string likely_wait_summary(const Wording& w, std::string culprits) {
  const std::vector<Ref>& others = w.found.evidence.suspects;
  for (const Ref& work : others) {
    culprits += (&work != &others.back() ? ", " : " or ") + awaited(w, work);
  }
  return w.call() + " took " + w.time() + " in " +
         w.count("slow_calls", "slow call", "slow calls") +
         " made while launches were not yet synchronised, and so probably waited for " + culprits +
         '.';
}

std::string open_wait_summary(const Wording& w, const std::string& culprit) {
  return w.call() + " on thread " + std::to_string(w.number("thread")) + " has not returned for " +
         w.time() + ". It is probably waiting for " + culprit + ", launched " +
         w.time("launch_age_ns") + " ago and not known to have finished" +
         (w.number("culprits") > 1 ? ", or for the work launched after it." : ".");
}

Words word_hidden_wait(const Wording& w) {
  const std::string culprit = awaited(w, w.found.culprit) + w.gpu_after("on");
  const WorkKind kind = w.analysis.capture.work(w.found.culprit).kind;
  return {(w.found.measured  ? measured_wait_summary(w, culprit)
           : w.has("thread") ? open_wait_summary(w, culprit)
                             : likely_wait_summary(w, culprit)) +
              (w.has("blocks") ? " The kernel runs " + fill_of(w) + '.' : ""),
          std::string("The time goes to the ") +
              (kind == WorkKind::kernel  ? "kernel"
               : kind == WorkKind::graph ? "graph"
                                         : "transfer") +
              ", so speed that up. If the host has other work meanwhile, " +
              (w.found.category == Category::free   ? "free later or reuse the buffer."
               : w.found.category == Category::copy ? "copy asynchronously with pinned memory."
                                                    : "make this call while the GPU is idle.")};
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

Words word_leak(const Wording& w) {
  return {"Live allocations from " + w.call() + " grew steadily for " + w.time("growing_ns") +
              ", to " + w.count("live") + " (" + w.bytes("live_bytes") + "). " + w.count("freed") +
              " were freed.",
          "Free them or reuse them, or memory will run out in a longer run."};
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

Words word_default_stream(const Wording& w) {
  return {"Other streams" + w.gpu_after("of") + " had work ready for " + w.time() + ", " +
              w.count("hold_ups", "time", "times") + ", that began only as " + w.culprit() +
              " ended in the legacy default stream.",
          "If they do not depend on it, create them with cudaStreamNonBlocking, or give it a "
          "stream of its own."};
}

Words word_thread_contention(const Wording& w) {
  return {w.call() + w.gpu_after("on") + " took " + w.time("mean_alone_ns") + " alone, but " +
              w.time("mean_beside_ns") + " in the " + w.count("calls_beside", "call", "calls") +
              " that began while another thread was in " + printable(w.found.other_culprit) +
              (w.number("culprits") > 1 ? " or another call: " : ": ") + w.time() + " more in all.",
          w.found.other_culprit == w.found.call
              ? "Threads share the driver's locks. Submit from fewer threads, or in graphs."
              : "Threads share the driver's locks. Make that call before or after the busy part."};
}

Words word_launch_bound(const Wording& w) {
  return {(w.found.measured
               ? w.count("launches", "kernel or copy", "kernels and copies") + " ran for " +
                     w.time("mean_running_ns") + " each, and " + w.gpu() + " then waited " +
                     w.time("mean_gap_ns") + " for the next: " + w.time() + " in all."
               : w.count("launches", "launch", "launches") + " were " + w.time("mean_gap_ns") +
                     " apart, " + w.time() + " in all, and " + w.gpu() + " kept up with them.") +
              " The most frequent was " + w.culprit() + '.',
          "Capture them in a CUDA graph, or fuse them into fewer."};
}

Words word_underfilled_gpu(const Wording& w) {
  Words words{"The " + w.culprit() + " ran" + w.gpu_after("on") + " for " + w.time() + " in " +
                  w.count("launches", "launch", "launches") + ", as " + fill_of(w) + '.',
              "Share its work out over enough blocks and threads to fill every SM."};
  if (w.has("room_for_blocks")) {
    words.summary += " There is room for " + w.count("room_for_blocks") +
                     " such blocks at once, at " +
                     format_share(w.number<double>("occupancy_share"), 1.0) + " occupancy.";
  }
  return words;
}

}  // namespace

Finding in_words(const Analysis& analysis, Detection found) {
#define CUTRACE_ROW(id, name, ...) {id, word_##name},
  const std::map<std::string_view, Words (*)(const Wording&)> by_id{CUTRACE_FINDERS(CUTRACE_ROW)};
#undef CUTRACE_ROW
  Words words = by_id.at(found.id)({analysis, found});
  return {std::move(found), std::move(words.summary), std::move(words.advice)};
}

}  // namespace cutrace
