#include "verdict/remarks.hpp"

#include "verdict/analysis.hpp"

namespace cutrace {
namespace {

const char* remark(CountVerdict verdict) {
  switch (verdict) {
    case CountVerdict::flat:
      return "";
    case CountVerdict::drift:
      return " It stayed up when the count fell, so it is drift.";
    case CountVerdict::kernels_grew:
      return " The kernels themselves grew longer.";
    case CountVerdict::unclear:
      return " Only syncs rose; full mode can tell if the kernels did.";
    case CountVerdict::likely:
      return " The count never came back down, so drift is not ruled out.";
    case CountVerdict::measured:
      return " It fell again when the count did.";
  }
  return "";
}

}  // namespace

std::string_view verdict_name(const CountEffect& effect) {
  if (effect.is_effect()) return "effect";
  return effect.verdict == CountVerdict::unclear ? "unclear" : "no effect";
}

std::string describe_count_effect(const Analysis& analysis, const CountEffect& effect,
                                  MemoryKind kind) {
  const auto time = [&](double ns) { return format_duration(ns, analysis.style); };
  const auto change = [&](double ns) { return (ns >= 0 ? "+" : "") + time(ns); };
  const bool managed = kind == MemoryKind::managed;
  std::string text = effect.launch && effect.sync ? "Launch + sync"
                     : effect.launch              ? "Launch"
                                                  : "Sync";
  if (effect.kernel_time_removed) text += ", without kernel time,";
  text += " took " + time(effect.from_ns) + " with " + format_count(effect.from) + " live " +
          (managed ? "managed" : "pinned") + " allocations and " + time(effect.to_ns) + " with " +
          format_count(effect.to) + ": " + change(effect.total.value) + " each (95% interval " +
          change(effect.total.low()) + " to " + change(effect.total.high()) + ")." +
          remark(effect.verdict);
  if (const auto access = concurrent_managed_access(analysis.capture); managed && access) {
    text += " concurrentManagedAccess is " + std::to_string(*access) + '.';
  }
  return text;
}

std::string describe_fill(uint64_t blocks, uint64_t threads, uint64_t sms, bool in_green_context) {
  const std::string size = std::to_string(sms) + "-SM ";
  return (blocks * threads == 1 ? "one thread"
                                : counted(blocks, "block", "blocks") + " of " +
                                      counted(threads, "thread", "threads")) +
         (in_green_context ? " in a " + size + "green context" : " on a " + size + "GPU");
}

std::string paging_problem(const Capture& capture) {
  if (capture.has_flag(flag_had_paging)) return {};
  const std::string_view reason = capture.text(capture.header.paging_reason);
  if (!reason.empty()) return std::string(reason);
  return capture.header.mode == Mode::full ? "this capture has no such records"
                                           : "they need full mode";
}

}  // namespace cutrace
