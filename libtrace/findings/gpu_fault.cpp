// `gpu-fault`: a kernel failed, and some later call returned its error.
#include "analysis/gpu_fault.hpp"

#include "findings/finders.hpp"

namespace cutrace {

std::vector<Detection> find_gpu_fault(const Inquiry& inquiry) {
  const std::optional<GpuFault> fault = gpu_fault(inquiry.facts);
  if (!fault) return {};
  const FailedCall& failed = fault->block.failed;
  Detection finding{.id = "gpu-fault",
                    .measured = fault->is_certain(),
                    .call = inquiry.facts.operation_of(failed.call).name,
                    .min_share = 0,
                    .device = if_known(device_id(failed.device)),
                    .is_failure = true};
  uint64_t launches = 0;
  for (const Suspect& suspect : fault->suspects) launches += suspect.count;
  finding.figures = {{"code", static_cast<uint64_t>(fault->block.code)},
                     {"suspects", fault->suspects.size()},
                     {"launches", launches}};
  if (const Suspect* likeliest = fault->likeliest()) {
    finding.culprit = likeliest->work;
    finding.site = likeliest->where;
  }
  if (failed.stack != 0 && failed.stack != finding.site.stack) {
    finding.related = {{"the error came back", failed.stack}};
  }
  finding.evidence.events = failed_call(failed);
  return {finding};
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track inside std::function

}  // namespace cutrace
