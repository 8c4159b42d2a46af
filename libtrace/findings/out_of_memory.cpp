// `out-of-memory`: a request for GPU memory failed, and the program did not recover.
#include "analysis/out_of_memory.hpp"

#include "findings/finders.hpp"

namespace cutrace {

std::vector<Detection> find_out_of_memory(const Inquiry& inquiry) {
  constexpr std::string_view causes[] = {"too-large", "leak", "fragmentation", "neighbour"};
  const std::optional<OutOfMemory> found = out_of_memory(inquiry.facts);
  if (!found || found->went_on) return {};
  const OutOfMemoryBlock& block = found->block;
  const FailedCall& failed = block.failed;
  Detection finding{.id = "out-of-memory",
                    .measured = found->cause != Shortage::neighbour,
                    .call = failed.call != 0 ? inquiry.facts.operation_of(failed.call).name : "",
                    .min_share = 0,
                    .other_culprit = causes[static_cast<size_t>(found->cause)],
                    .device = if_known(device_id(failed.device)),
                    .site = {failed.stack, failed.range},
                    .is_failure = true};
  finding.figures = {{"failures", block.count}, {"allocated_bytes", block.allocated_bytes}};
  if (block.wanted_bytes != 0) finding.add_figures({{"wanted_bytes", block.wanted_bytes}});
  if (found->knows_gpu()) {
    finding.add_figures({{"free_bytes", block.free_bytes},
                         {"total_bytes", block.total_bytes},
                         {"elsewhere_bytes", found->elsewhere_bytes()}});
  }
  if (block.cache_bytes != 0) {
    finding.add_figures({{"tensor_bytes", block.tensor_bytes},
                         {"unused_cache_bytes", found->unused_cache_bytes()}});
  }
  const Locator& locator = inquiry.facts.locator;
  if (const std::optional<Growth>& leak = found->leak;
      leak && &locator.at(leak->where.stack) != &locator.at(failed.stack)) {
    finding.related = {{"it leaks", leak->where.stack}};
  }
  finding.evidence.events = failed_call(failed);
  return {finding};
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track inside std::function

}  // namespace cutrace
