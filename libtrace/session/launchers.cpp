#include "session/launchers.hpp"

#include <cstdlib>

#include "format/command_line.hpp"
#include "settings/launcher_names.hpp"
#include "settings/settings.hpp"
#include "text/text.hpp"

namespace cutrace {
namespace {

// The variables that one launcher sets for each rank.
struct Launcher {
  const char *rank, *local_rank, *ranks;
  const char* id;  // of one launch, the same on every host
};

constexpr Launcher torchrun{"RANK", "LOCAL_RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"};
constexpr Launcher open_mpi{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                            "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"};
constexpr Launcher pmi{"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE", "PMI_JOBID"};
constexpr Launcher srun{"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS", "SLURM_STEP_ID"};

std::string value_of(const char* variable) {
  constexpr size_t max_bytes = 100;
  const char* value = std::getenv(variable);
  return std::string(trimmed(value != nullptr ? value : "").substr(0, max_bytes));
}

// One more than the variable's value, or 0.
uint32_t counted_from_one(const char* variable) {
  const auto number = parse_count(value_of(variable));
  return number && *number < UINT32_MAX ? static_cast<uint32_t>(*number + 1) : 0;
}

// A batch script and salloc's shell have SLURM_PROCID=0 too, though they are no task of srun's.
bool is_outside_slurm_step() {
  constexpr uint64_t first_special_step = 0xfffffff0;
  const auto step = parse_count(value_of(srun.id));
  return step ? *step >= first_special_step : value_of("ENVIRONMENT") == "BATCH";
}

// The innermost first: torchrun can run under mpirun, and either under Slurm.
const Launcher* own_launcher(std::string_view command) {
  // torchrun can fork its workers, which then have its command line.
  if (is_launcher(command) && value_of(torchrun.id).empty()) return nullptr;
  for (const Launcher* launcher : {&torchrun, &open_mpi, &pmi, &srun}) {
    if (counted_from_one(launcher->rank) == 0) continue;
    return launcher == &srun && is_outside_slurm_step() ? nullptr : launcher;
  }
  return nullptr;
}

// As squeue prints it.
std::string slurm_job() {
  const std::string array = value_of("SLURM_ARRAY_JOB_ID"), task = value_of("SLURM_ARRAY_TASK_ID");
  return array.empty() || task.empty() ? value_of("SLURM_JOB_ID") : array + '_' + task;
}

// Slurm's step is left out under another launcher, whose hosts can be in different steps.
std::string job_id(const Launcher* launcher) {
  std::string job = slurm_job();
  std::string launch = launcher != nullptr ? value_of(launcher->id) : "";
  if (launch.empty() || launch == "none") return job;  // torchrun's default
  if (launcher == &srun) return job.empty() ? job : job + '.' + launch;
  if (job.empty() || launch == job || launch.starts_with(job + '.')) return launch;
  return job + '/' + launch;
}

}  // namespace

void describe_job(RecorderOptions& options) {
  const Launcher* launcher = own_launcher(command_as_text(options.command));
  options.job_id = job_id(launcher);
  if (launcher == nullptr) return;
  options.job = {counted_from_one(launcher->rank), counted_from_one(launcher->local_rank),
                 counted_from_one(launcher->ranks), 0};
}

}  // namespace cutrace
