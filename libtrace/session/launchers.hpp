// What torchrun, MPI and Slurm tell a process about the job that it is part of.
#pragma once

#include "record/recorder.hpp"

namespace cutrace {

// Sets `job` and `job_id`, from the environment and `command`.
void describe_job(RecorderOptions& options);

}  // namespace cutrace
