#include "analysis/locator.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <utility>

#include "format/name_budget.hpp"
#include "model/python_owner.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {
namespace {

constexpr size_t max_name_bytes = 128;
// Frames share names, so a small capture could stand for vast stacks. Real ones take half of this.
constexpr size_t max_stack_bytes = size_t{96} << 10;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return text.find(part) != text.npos; });
}

bool is_nvidia_library(std::string_view path) {
  return starts_with_any(
      file_name(path), {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
                        "libcusparse", "libcutensor", "libcufile", "libcudss", "libnccl", "libnpp",
                        "libnvjpeg", "libnvinfer", "libnvshmem"});
}

// "fill" for "void ns::fill<float>(float*)".
std::string_view bare_name(std::string_view function) {
  size_t begin = 0;
  for (size_t at = 0; at < function.size(); ++at) {
    if (function.substr(at).starts_with("(anonymous namespace)")) {
      at = function.find(')', at);
    } else if (function[at] == '<' || function[at] == '(') {
      return function.substr(begin, at - begin);
    } else if (function[at] == ':' || function[at] == ' ') {
      begin = at + 1;
    }
  }
  return function.substr(begin);
}

bool is_stub(const Frame& frame) { return has_any(frame.function, {"__device_stub_"}); }

// The static runtime has symbols but no lines. Its public functions are C functions.
bool is_cudas_own(const Frame& frame) {
  const std::string_view name = frame.function;
  if (is_stub(frame) || is_nvidia_library(frame.module) ||
      starts_with_any(name, {"libcudart_static_", "__cuda", "cudart::"})) {
    return true;
  }
  if (frame.file.empty()) {
    const std::string_view bare = bare_name(name);
    return (bare.starts_with("cuda") && bare.size() > 4 && bare[4] >= 'A' && bare[4] <= 'Z' &&
            (bare == name || name.starts_with("cudaError "))) ||
           starts_with_any(name.starts_with("void ") ? name.substr(5) : name,
                           {"thrust::", "cub::"});
  }
  return has_any(frame.file,
                 {"/cuda_runtime.h", "/cuda_runtime_api.h", "/include/crt/", "/cccl/",
                  "/include/thrust/", "/include/cub/", "/include/cuda/", "/include/c++/"});
}

// With no symbols to go by. The static runtime is one run of code, which is linked after the
// program's, and in which the public functions come after those that they call.
size_t guess_runtime_frames(const Stack& stack) {
  constexpr size_t most_frames = 8;
  constexpr uint32_t most_bytes = 1 << 20;
  size_t count = 0;
  for (size_t i = 0; stack.in_static_runtime && i < std::min(stack.native.size(), most_frames);
       ++i) {
    if (stack.native[i].module != stack.native[0].module) break;
    if (stack.native[i].offset - stack.native[0].offset < most_bytes) count = i + 1;
  }
  return count < stack.native.size() ? count : 0;
}

}  // namespace

std::string Frame::text() const {
  if (!file.empty()) {
    return std::string(file_name(file).substr(0, max_name_bytes)) + ':' + std::to_string(line);
  }
  if (module.empty()) return {};
  char digits[8];
  return std::string(file_name(module).substr(0, max_name_bytes)) + "+0x" +
         std::string(digits, std::to_chars(digits, digits + sizeof digits, offset, 16).ptr);
}

Locator::Locator(const Capture& capture, Symbols* symbols) : capture_(capture), symbols_(symbols) {
  for (const auto& [ref, work] : capture.works) {
    if (work.kind == WorkKind::kernel && symbols != nullptr) kernels_.insert(work.name);
  }
}

std::string_view Locator::module_path(const NativeFrame& frame) const {
  const ModuleFile* module = find_in(capture_.sites.modules, frame.module);
  return module != nullptr ? module->path : std::string_view();
}

// Empty if all of them are CUDA's own.
std::vector<Frame> Locator::native_frames(const Stack& stack, size_t wanted) const {
  const size_t guessed = guess_runtime_frames(stack);
  std::vector<Frame> frames;
  std::string stub;
  for (size_t i = 0; i < stack.native.size() && frames.size() < wanted; ++i) {
    const NativeFrame& native = stack.native[i];
    const ModuleFile* module = find_in(capture_.sites.modules, native.module);
    std::vector<Frame> found;
    if (module != nullptr && symbols_ != nullptr && !is_nvidia_library(module->path)) {
      found = symbols_->resolve(*module, native.offset);
    }
    if (found.empty() && i < guessed) continue;
    if (found.empty()) found.emplace_back();
    for (Frame& frame : found) {
      frame.module = module_path(native);
      frame.offset = native.offset;
      // nvcc gives each kernel a host function of the same name, which calls its stub.
      const std::string_view bare = bare_name(frame.function);
      const bool is_kernel =
          kernels_.contains(frame.function) ||
          (!bare.empty() && has_any(stub, {std::to_string(bare.size()).append(bare),
                                           std::string("stub_").append(bare).append("<")}));
      if (frames.empty() && (is_kernel || is_cudas_own(frame))) {
        stub = is_stub(frame) ? frame.function : "";
      } else {
        frames.push_back(std::move(frame));
      }
    }
  }
  return frames;
}

Frame Locator::python_frame(const PythonFrame& frame) const {
  return {std::string(capture_.text(frame.function)),
          std::string(capture_.text(frame.file, PATH_MAX)), frame.line};
}

bool Locator::is_frameworks(const PythonFrame& frame) const {
  const auto [known, is_new] = is_frameworks_.try_emplace(frame.file);
  if (is_new) {
    known->second = python_owner(capture_.text(frame.file, PATH_MAX)) == PythonOwner::framework;
  }
  return known->second;
}

std::vector<Frame> Locator::frames_of(const Stack& stack) const {
  std::vector<Frame> frames;
  frames.reserve(stack.python.size());
  size_t bytes = 0;
  for (const PythonFrame& frame : stack.python) {
    if ((bytes += mention_cost(capture_.text(frame.file, PATH_MAX))) > max_stack_bytes) break;
    frames.push_back(python_frame(frame));
  }
  for (Frame& frame : native_frames(stack, max_native_frames)) frames.push_back(std::move(frame));
  return frames;
}

std::vector<Frame> Locator::frames(Ref stack) const {
  return frames_of(capture_.sites.stacks.at(stack));
}

std::vector<Frame> Locator::telling_frames(Ref stack) const {
  Stack found = capture_.sites.stacks.at(stack);
  bool is_innermost = true;
  std::erase_if(found.python, [&](const PythonFrame& frame) {
    return !std::exchange(is_innermost, false) && is_frameworks(frame);
  });
  return frames_of(found);
}

Operator Locator::operator_at(Ref) const { return {}; }

bool Locator::has_site_without_line() const {
  return std::any_of(locations_.begin(), locations_.end(), [](const auto& entry) {
    return !entry.second.text.empty() && entry.second.frame.file.empty();
  });
}

const Location& Locator::at(Ref stack) const {
  const Location*& known = by_stack_[stack];
  if (known != nullptr) return *known;
  Location location;
  const Stack found = capture_.sites.stacks.at(stack);
  for (const NativeFrame& frame : found.native) {
    if (!is_nvidia_library(module_path(frame))) break;
    location.library = file_name(module_path(frame)).substr(0, max_name_bytes);
  }
  location.python = !found.python.empty();
  if (location.python) {
    const auto own = std::find_if(found.python.begin(), found.python.end(),
                                  [&](const PythonFrame& frame) { return !is_frameworks(frame); });
    location.frame = python_frame(own != found.python.end() ? *own : found.python.front());
  } else if (std::vector<Frame> frames = native_frames(found, 1); !frames.empty()) {
    location.frame = std::move(frames.front());
  } else if (!found.native.empty()) {
    location.frame = {.module = module_path(found.native.back()),
                      .offset = found.native.back().offset};
  }
  location.text = location.frame.text();
  const std::string_view owner =
      location.frame.file.empty() ? location.frame.module : location.frame.file;
  const std::string key = location.text + '\0' + std::string(location.library) + '\0' +
                          std::to_string(std::hash<std::string_view>()(owner));
  return *(known = &locations_.try_emplace(key, std::move(location)).first->second);
}

}  // namespace cutrace
