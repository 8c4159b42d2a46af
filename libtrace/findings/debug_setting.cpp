// `debug-setting`: something that is meant for debugging was left on.
#include "findings/finders.hpp"
#include "findings/places.hpp"
#include "findings/site_groups.hpp"

namespace cutrace {
namespace {

using SiteTest = std::function<bool(const SiteBlock&)>;

// It goes without the time of `removed`, and without these calls and their waiting.
std::optional<Detection> setting_that_costs(const Inquiry& inquiry, std::string_view setting,
                                            const Shares& removed, const SiteTest& is_caused) {
  const Facts& facts = inquiry.facts;
  std::set<const SiteBlock*> calls;
  for (const auto& [ref, site] : facts.capture.sites.calls) {
    if (is_caused && is_caused(site)) calls.insert(&site);
  }
  const Shares all = either(removed, in_calls(facts, calls));
  const std::vector<PlaceTime> places = inquiry.places(all);
  if (places.empty()) return std::nullopt;
  Detection finding = finding_at(inquiry, "debug-setting", places, all);
  finding.min_share = pattern_share;
  finding.other_culprit = setting;
  if (!calls.empty()) finding.fix.unblocks = in_calls(facts, calls);
  finding.claims.calls = std::move(calls);
  return finding;
}

// It keeps a traceback for each operator, and reads back whether each gradient has a NaN.
std::optional<Detection> anomaly_detection(const Inquiry& inquiry) {
  const Facts& facts = inquiry.facts;
  const Traits& traits = inquiry.traits;
  const Selector keeps_traceback = [&traits](const Moment& moment) {
    return moment.is_on_host() && traits.of(moment.stack).keeps_traceback;
  };
  if (inquiry.places(keeps_traceback).empty()) return std::nullopt;
  // Autograd's engine makes the checks itself, outside the functions that give the gradients.
  const auto checks = [&facts, &traits](StackRef stack) {
    if (!traits.of(stack).in_backward) return false;
    const Operator op = facts.locator.operator_at(stack);
    return op.backward.empty() && op.name != "aten::add_" && op.name != "aten::add";
  };
  const auto is_caused = [&facts, checks](const SiteBlock& site) {
    return facts.operation_of(site.call).category != Category::launch && checks(site.stack);
  };
  const Selector removed = [keeps_traceback, checks](const Moment& moment) {
    return keeps_traceback(moment) || checks(moment.stack);
  };
  return setting_that_costs(inquiry, anomaly_detection_setting, removed, is_caused);
}

// A variable means nothing to a program that does not use its framework.
bool uses(const Inquiry& inquiry, Framework framework) {
  return inquiry.traits.framework_at(0) == framework;
}

std::optional<Detection> without_cache(const Inquiry& inquiry, Framework framework,
                                       std::string_view setting) {
  if (!uses(inquiry, framework)) return std::nullopt;
  return setting_that_costs(inquiry, setting, spent_on(Spent::allocating), [&](auto& site) {
    const Category category = inquiry.facts.operation_of(site.call).category;
    return category == Category::allocate || category == Category::free;
  });
}

// It brings every result to the host. One of XLA's threads makes the copies, so they have no line.
std::optional<Detection> nan_checks(const Inquiry& inquiry) {
  const Selector checks = [&traits = inquiry.traits](const Moment& moment) {
    return traits.of(moment.stack).checks_for_nans;
  };
  std::optional<Detection> finding = setting_that_costs(inquiry, nan_checks_setting, checks, {});
  if (!finding) return finding;
  finding->fix.unblocks = checks;
  finding->fix.removes = either(checks, [&facts = inquiry.facts](const Moment& moment) {
    return !facts.locator.at(moment.stack).python &&
           (moment.spent == Spent::copying ||
            facts.capture.work(moment.work).direction == CopyDirection::device_to_host);
  });
  return finding;
}

// What it costs cannot be told from the rest of JAX's time.
std::optional<Detection> without_jit(const Inquiry& inquiry) {
  const Selector in_jax = [&traits = inquiry.traits](const Moment& moment) {
    return moment.spent != Spent::busy && traits.of(moment.stack).framework == Framework::jax;
  };
  std::optional<Detection> finding = setting_that_costs(inquiry, "JAX_DISABLE_JIT", in_jax, {});
  if (finding) finding->gain_is_bound = true;
  return finding;
}

// How much faster an optimised kernel is depends on the kernel.
std::optional<Detection> device_debug_code(const Inquiry& inquiry) {
  const Capture& capture = inquiry.facts.capture;
  std::set<std::string_view> symbols;
  for (const DebugBlock& block : capture.rows<DebugBlock>()) {
    if (block.aid == DebugAid::device_code) symbols.insert(capture.text(block.symbol, SIZE_MAX));
  }
  std::set<Ref> kernels;
  for (const auto& [ref, work] : capture.works) {
    if (symbols.contains(work.symbol.empty() ? work.name : work.symbol)) kernels.insert(ref);
  }
  const Selector runs = [kernels](const Moment& moment) { return kernels.contains(moment.work); };
  std::optional<Detection> finding = setting_that_costs(inquiry, device_debug_setting, runs, {});
  if (finding) finding->gain_is_bound = true;
  return finding;
}

std::optional<Detection> finding_of(const Inquiry& inquiry, DebugAid aid) {
  switch (aid) {
    case DebugAid::device_code:
      return device_debug_code(inquiry);
    case DebugAid::no_torch_cache:
      return without_cache(inquiry, Framework::pytorch, "PYTORCH_NO_CUDA_MEMORY_CACHING");
    case DebugAid::no_xla_cache:
      return without_cache(inquiry, Framework::jax, "XLA_PYTHON_CLIENT_ALLOCATOR");
    case DebugAid::jax_no_jit:
      return without_jit(inquiry);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Detection> find_debug_setting(const Inquiry& inquiry) {
  std::set<DebugAid> aids;
  for (const DebugBlock& block : inquiry.facts.capture.rows<DebugBlock>()) aids.insert(block.aid);
  std::vector<Detection> findings;
  for (const DebugAid aid : aids) {
    if (auto finding = finding_of(inquiry, aid)) findings.push_back(std::move(*finding));
  }
  for (const auto find : {anomaly_detection, nan_checks}) {
    if (auto finding = find(inquiry)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace cutrace
