#include "preload/launchers.hpp"

#include <cstdlib>

#include "preload/settings.hpp"

namespace cutrace {
namespace {

// One more than the variable's value, or 0.
uint32_t counted_from_one(const char* variable) {
  const char* value = std::getenv(variable);
  const auto number = parse_count(value != nullptr ? value : "");
  return number && *number < UINT32_MAX ? static_cast<uint32_t>(*number + 1) : 0;
}

// The innermost launcher first: torchrun can run under mpirun, and either under Slurm.
JobPlace job_place() {
  static constexpr const char* launchers[][3] = {
      {"RANK", "LOCAL_RANK", "WORLD_SIZE"},
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"},
      {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS"}};
  for (const auto& [rank, local_rank, ranks] : launchers) {
    if (const uint32_t found = counted_from_one(rank)) {
      return {found, counted_from_one(local_rank), counted_from_one(ranks), 0};
    }
  }
  return {};
}

}  // namespace

void describe_job(RecorderOptions& options) { options.job = job_place(); }

}  // namespace cutrace
