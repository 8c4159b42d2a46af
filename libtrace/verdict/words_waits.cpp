// What the findings say that are about calls that wait.
#include "verdict/wording.hpp"

namespace cutrace {
namespace {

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

}  // namespace

Words word_hidden_wait(const Wording& w) {
  const std::string culprit = awaited(w, w.found.culprit) + w.gpu_after("on");
  const WorkKind kind = w.analysis.capture.work(w.found.culprit).kind;
  const std::string instead = w.found.category == Category::free ? "free later or reuse the buffer."
                              : w.found.category == Category::copy
                                  ? "copy asynchronously with pinned memory."
                                  : "make this call while the GPU is idle.";
  // It has claimed the idle time that the host's next work would have been hidden from.
  const bool has_other_work = !w.has("blocks") && w.found.claimed_ns > w.found.untraced_ns / 10;
  return {(w.found.measured  ? measured_wait_summary(w, culprit)
           : w.has("thread") ? open_wait_summary(w, culprit)
                             : likely_wait_summary(w, culprit)) +
              (w.has("blocks") ? " The kernel runs " + w.fill() + '.' : ""),
          has_other_work
              ? "The host could have gone on meanwhile, so " + instead
              : std::string("The time goes to the ") +
                    (kind == WorkKind::kernel  ? "kernel"
                     : kind == WorkKind::graph ? "graph"
                                               : "transfer") +
                    ", so speed that up. If the host has other work meanwhile, " + instead};
}

Words word_launch_blocking(const Wording& w) {
  return {"CUDA_LAUNCH_BLOCKING=1 makes each launch wait for its kernel. " +
              w.count("launches", "launch", "launches") + " took " + w.time() + '.',
          "It is for debugging: unset it, so that the host runs beside the GPU. The kernels' own "
          "time stays."};
}

Words word_queue_full(const Wording& w) {
  return {
      w.count("calls", "call", "calls") + " spent " + w.time() +
          " waiting for room in the launch queue" + w.gpu_after("of") +
          ", which holds about 1,000.",
      w.found.gain_ns
          ? "The host has other work meanwhile, so make fewer and larger launches, or use a graph."
          : w.gpu("The GPU") + " is the limit, and not the launches, so speed up " + w.culprit() +
                ". If the host has other work meanwhile, make fewer and larger launches."};
}

Words word_readback_stall(const Wording& w) {
  Words words{
      w.count("copies", "small copy", "small copies") + w.gpu_after("from") +
          " to the host blocked it for " + w.time() + '.',
      "Keep the values on the GPU, and read them back together, less often." +
          w.advice("", {{Framework::pytorch, " An .item(), float() or `if` on a tensor reads one."},
                        {Framework::jax, " A float(), print() or `if` on an array reads one."},
                        {Framework::cupy, " A .get(), float() or `if` on an array reads one."}})};
  if (!w.has("gpu_idle_ns")) return words;
  words.summary += " Around them " + w.gpu() + " stood idle for " + w.time("gpu_idle_ns") +
                   (w.analysis.event_share() < 1 ? ", in " + w.analysis.events_held() + '.' : ".");
  return words;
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

Words word_needless_sync(const Wording& w) {
  const bool copies = w.found.category == Category::copy;
  return {w.call() + " held the host for " + w.time() + " in " + w.count("calls", "call", "calls") +
              (copies ? ", for a copy to " + w.gpu() : w.gpu_after("on")) +
              ". Nothing was read back, and the host could have prepared the next work meanwhile.",
          copies
              ? w.advice("Copy with cudaMemcpyAsync from pinned memory, and do not sync after it.",
                         {{Framework::pytorch,
                           "Make the tensor on the GPU, or once before the loop, or copy it from "
                           "pinned memory with non_blocking=True."},
                          {Framework::cupy,
                           "Make the array once before the loop, or copy it from pinned memory "
                           "with blocking=False."}})
              : w.advice("Remove the sync. To order two streams, use cudaStreamWaitEvent.",
                         {{Framework::pytorch,
                           "Remove the synchronize(). To time the GPU, use torch.cuda.Event."},
                          {Framework::cupy,
                           "Remove the synchronize(). To time the GPU, use cupy.cuda.Event."},
                          {Framework::jax, "Remove the block_until_ready()."}})};
}

}  // namespace cutrace
