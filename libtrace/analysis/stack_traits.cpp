#include "analysis/stack_traits.hpp"

#include <algorithm>
#include <climits>

#include "model/python_owner.hpp"
#include "model/python_roles.hpp"

namespace cutrace {
namespace {

bool begins_as(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

Framework framework_of(std::string_view path) {
  const std::string_view inside = path_in_package(path);
  if (begins_as(inside, {"triton/"})) return Framework::triton;
  if (begins_as(inside, {"torch/"})) return Framework::pytorch;
  if (begins_as(inside, {"jax/", "jaxlib/", "jax_plugins/"})) return Framework::jax;
  return begins_as(inside, {"cupy"}) ? Framework::cupy : Framework::none;
}

void add_frame(StackTraits& traits, std::string_view file, std::string_view function) {
  const std::string_view inside = path_in_package(file);
  const PythonRole role = python_role(file, function);
  if (traits.framework == Framework::none) traits.framework = framework_of(file);
  traits.compiles |= role == PythonRole::compiler;
  traits.in_backward |= role == PythonRole::backward;
  traits.tunes |= (inside == "triton/runtime/autotuner.py" && function == "_bench") ||
                  (inside.starts_with("torch/_inductor/") && function.starts_with("autotune"));
  traits.keeps_traceback |= inside == "torch/fx/traceback.py" && function == "format_stack";
  traits.checks_for_nans |= inside.starts_with("jax/") && function.ends_with("check_special");
  traits.in_loader |= inside.starts_with("torch/utils/data/");
  traits.handles_workers |=
      inside == "multiprocessing/process.py" && (function == "start" || function == "join");
  traits.awaits_workers |=
      begins_as(inside, {"multiprocessing/", "subprocess.py", "concurrent/"}) &&
      inside != "multiprocessing/process.py" && function != "_worker" && function != "run" &&
      !begins_as(inside, {"multiprocessing/spawn", "multiprocessing/popen"});
  traits.in_threading |= (file.ends_with("/threading.py") || file.ends_with("/queue.py")) &&
                         !begins_as(function, {"_bootstrap", "run"});
  traits.reads_jax_value |= inside == "jax/_src/array.py" && function == "_value";
  traits.leaves_job |=
      inside.starts_with("torch/distributed/") && function == "destroy_process_group";
  traits.fetches |= begins_as(inside, {"http/client.py", "urllib", "requests/", "httpx/", "boto"});
}

}  // namespace

// Triton is used from PyTorch, and so speaks for no process.
Traits::Traits(const Capture& capture) : capture_(capture) {
  for (const auto& [ref, module] : capture.sites.modules) {
    const Framework found = framework_of(module.path);
    if (of_process_ == Framework::none && found != Framework::triton) of_process_ = found;
  }
}

const StackTraits& Traits::of(StackRef stack) const {
  const auto [known, is_new] = known_.try_emplace(stack);
  StackTraits& traits = known->second;
  if (!is_new) return traits;
  const Stack frames = capture_.sites.stacks.at(stack);
  for (const PythonFrame& frame : frames.python) {
    add_frame(traits, capture_.text(frame.file, PATH_MAX), capture_.text(frame.function));
  }
  if (traits.framework == Framework::none && !frames.python.empty()) {
    traits.framework = Framework::python;
  }
  return traits;
}

Framework Traits::framework_at(StackRef stack) const {
  const Framework own = of(stack).framework;
  return own > Framework::python || of_process_ == Framework::none ? own : of_process_;
}

}  // namespace cutrace
