// The library and the command must agree on what a launcher is.
#pragma once

#include <algorithm>
#include <string_view>

namespace cutrace {

// Whether a command line is that of a program whose work is to start ranks. One that an outer
// launcher started has inherited a rank that is not its own.
inline bool is_launcher(std::string_view command) {
  constexpr std::string_view launchers[] = {"torchrun",
                                            "torch.distributed.run",
                                            "torch.distributed.launch",
                                            "accelerate",
                                            "deepspeed",
                                            "deepspeed.launcher.launch",
                                            "mpirun",
                                            "mpirun.openmpi",
                                            "mpiexec",
                                            "mpiexec.hydra",
                                            "hydra_pmi_proxy",
                                            "orterun",
                                            "orted",
                                            "prterun",
                                            "prted",
                                            "srun"};
  while (!command.empty()) {
    std::string_view word = command.substr(0, command.find(' '));
    command.remove_prefix(std::min(word.size() + 1, command.size()));
    word.remove_prefix(word.rfind('/') + 1);
    // An interpreter and its options come before what it runs.
    if (word.starts_with("python") || word.starts_with('-')) continue;
    return std::find(std::begin(launchers), std::end(launchers), word) != std::end(launchers);
  }
  return false;
}

}  // namespace cutrace
