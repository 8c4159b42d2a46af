#include "analysis/locator.hpp"

#include <algorithm>
#include <charconv>
#include <climits>
#include <utility>

#include "analysis/frame_kinds.hpp"
#include "analysis/line_requests.hpp"
#include "format/name_budget.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {
namespace {

constexpr size_t max_name_bytes = 128;
// Frames share names, so a small capture could stand for vast stacks. Real ones take half of this,
// for their Python frames and for their native ones.
constexpr size_t max_stack_bytes = size_t{96} << 10;

}  // namespace

std::string Frame::text() const {
  if (!file.empty()) {
    const std::string_view name = file_name(file).substr(0, max_name_bytes);
    return (short_path.empty() ? std::string(name) : short_path) + ':' + std::to_string(line);
  }
  if (module.empty()) return {};
  char digits[8];
  return std::string(file_name(module).substr(0, max_name_bytes)) + "+0x" +
         std::string(digits, std::to_chars(digits, digits + sizeof digits, offset, 16).ptr);
}

Locator::Locator(const Capture& capture, Symbols* symbols) : capture_(capture), symbols_(symbols) {
  for (const auto& [ref, work] : capture.works) {
    if (work.kind == WorkKind::kernel) {
      kernels_.insert(work.name.substr(0, LinesBlock::max_function_bytes));
    }
  }
  for (const auto& [ref, module] : capture.sites.modules) {
    if (has_operators(module.path)) operator_modules_.insert(ref);
  }
}

std::string_view Locator::module_path(const NativeFrame& frame) const {
  const ModuleFile* module = find_in(capture_.sites.modules, frame.module);
  return module != nullptr ? module->path : std::string_view();
}

// The capture's own lines come first. Where it has only a name, a debug file may have come since.
const std::vector<Locator::NativeFunction>& Locator::functions_at(
    const NativeFrame& address) const {
  const auto [known, is_new] = functions_.try_emplace(address);
  const ModuleFile* module = find_in(capture_.sites.modules, address.module);
  if (!is_new || module == nullptr || is_nvidia_library(module->path)) return known->second;
  std::vector<Frame> frames;
  if (const auto kept = capture_.sites.lines.find(address); kept != capture_.sites.lines.end()) {
    for (const KeptFrame& frame : kept->second) {
      frames.push_back({.function = std::string(frame.function),
                        .file = std::string(frame.file),
                        .line = frame.line,
                        .op = std::string(frame.op)});
    }
  }
  const auto has_line = [](const Frame& frame) { return !frame.file.empty(); };
  if (symbols_ != nullptr && std::ranges::none_of(frames, has_line)) {
    std::vector<Frame> found = symbols_->resolve(*module, address.offset);
    if (frames.empty() || std::ranges::any_of(found, has_line)) frames = std::move(found);
  }
  for (Frame& frame : frames) {
    frame.module = module->path;
    frame.offset = address.offset;
    const bool is_kernel = kernels_.contains(
        std::string_view(frame.function).substr(0, LinesBlock::max_function_bytes));
    known->second.push_back(
        {frame, is_kernel || is_cudas_own(frame), is_stub(frame), is_systems_own(frame)});
  }
  return known->second;
}

// From the first frame that is not skipped. Empty if all of them are.
std::vector<Frame> Locator::native_frames(const Stack& stack, size_t wanted, Skip skip) const {
  const size_t guessed = guess_runtime_frames(stack);
  std::vector<Frame> frames;
  std::string_view stub;
  bool has_passed_stub = false;
  size_t bytes = 0;
  for (size_t i = 0; i < stack.native.size(); ++i) {
    std::span<const NativeFunction> found = functions_at(stack.native[i]);
    if (found.empty() && i < guessed) continue;
    NativeFunction nameless;
    if (found.empty()) {
      const std::string_view module = module_path(stack.native[i]);
      nameless = {{.module = module, .offset = stack.native[i].offset},
                  is_nvidia_library(module),
                  false,
                  is_system_library(module)};
      found = {&nameless, 1};
    }
    for (const auto& [frame, is_cudas, is_stub, is_systems] : found) {
      if (frames.empty()) {
        if (is_cudas || (is_systems && skip == Skip::cuda_and_system)) {
          stub = is_stub ? std::string_view(frame.function) : "";
          continue;
        }
        if (!stub.empty() && !std::exchange(has_passed_stub, true) && is_stub_of(stub, frame)) {
          continue;
        }
      }
      frames.push_back(frame);
      if (frames.size() >= wanted) return frames;
      bytes += mention_cost(frame.function) + frame.file.size();
      if (bytes > max_stack_bytes) return frames;
    }
  }
  return frames;
}

// A sample can find a thread in memcpy or nanosleep. What the program can change is the caller.
// So is whatever asked PyTorch's allocator for memory.
Frame Locator::native_site(Stack stack) const {
  if (!stack.native.empty() && has_tensor_cache(module_path(stack.native.front()))) {
    const auto own = std::ranges::find_if(
        stack.native, [&](const NativeFrame& frame) { return !is_pytorchs(module_path(frame)); });
    if (own != stack.native.end()) stack = {{own, stack.native.end()}, {}};
  }
  for (const Skip skip : {Skip::cuda_and_system, Skip::cuda}) {
    if (std::vector<Frame> frames = native_frames(stack, 1, skip); !frames.empty()) {
      return std::move(frames.front());
    }
  }
  if (stack.native.empty()) return {};
  return {.module = module_path(stack.native.back()), .offset = stack.native.back().offset};
}

Frame Locator::python_frame(const PythonFrame& frame) const {
  return {std::string(capture_.text(frame.function)),
          std::string(capture_.text(frame.file, PATH_MAX)), frame.line};
}

PythonOwner Locator::owner_of(const PythonFrame& frame) const {
  const auto [known, is_new] = owners_.try_emplace(frame.file);
  if (is_new) known->second = python_owner(capture_.text(frame.file, PATH_MAX));
  return known->second;
}

// A native file is told from those of the other sites, since to list every file of every stack
// would take a look-up of each address.
std::string Locator::short_path(const Frame& frame) const {
  if (frame.file.empty()) return {};
  const bool is_python = frame.module.empty();
  std::optional<ShortPaths>& paths = is_python ? python_paths_ : native_paths_;
  if (paths) return paths->of(frame.file);
  std::set<Ref> python_files;
  std::set<std::string> native_files;
  const FrameTree& tree = capture_.sites.stacks;
  if (is_python) {
    for (const FrameNode& node : tree.nodes()) {
      if (node.is(FrameKind::python)) python_files.insert(node.file);
    }
  } else {
    for (const StackRef ref : stacks_by_time(capture_)) {
      const Stack stack = tree.at(ref);
      if (stack.python.empty()) native_files.insert(native_site(stack).file);
    }
  }
  std::set<std::string_view> files(native_files.begin(), native_files.end());
  for (const Ref file : python_files) files.insert(capture_.text(file, PATH_MAX));
  return paths.emplace(files).of(frame.file);
}

std::vector<Frame> Locator::frames_of(const Stack& stack) const {
  std::vector<Frame> frames;
  frames.reserve(stack.python.size());
  size_t bytes = 0;
  for (const PythonFrame& frame : stack.python) {
    if ((bytes += mention_cost(capture_.text(frame.file, PATH_MAX))) > max_stack_bytes) break;
    frames.push_back(python_frame(frame));
  }
  for (Frame& frame : native_frames(stack, max_native_frames, Skip::cuda)) {
    frames.push_back(std::move(frame));
  }
  for (Frame& frame : frames) frame.short_path = short_path(frame);
  return frames;
}

std::vector<Frame> Locator::frames(Ref stack) const {
  return frames_of(capture_.sites.stacks.at(stack));
}

std::vector<Frame> Locator::telling_frames(Ref stack) const {
  Stack found = capture_.sites.stacks.at(stack);
  bool is_innermost = true;
  std::erase_if(found.python, [&](const PythonFrame& frame) {
    return !std::exchange(is_innermost, false) && owner_of(frame) == PythonOwner::framework;
  });
  return frames_of(found);
}

Operator Locator::operator_at(Ref stack) const {
  Operator found;
  if (operator_modules_.empty()) return found;
  for (const NativeFrame& address : capture_.sites.stacks.at(stack).native) {
    if (!operator_modules_.contains(address.module)) continue;
    for (const NativeFunction& function : functions_at(address)) {
      if (found.name.empty()) found.name = function.frame.op;
      found.backward = backward_function(function.frame.function).substr(0, max_name_bytes);
      if (!found.backward.empty()) return found;
    }
  }
  return found;
}

bool Locator::has_site_without_line() const {
  return std::any_of(locations_.begin(), locations_.end(), [](const auto& entry) {
    return !entry.second.text.empty() && entry.second.frame.file.empty();
  });
}

const Location& Locator::shared(Location location) const {
  location.frame.short_path = short_path(location.frame);
  location.text = location.frame.text();
  const std::string_view owner =
      location.frame.file.empty() ? location.frame.module : location.frame.file;
  const std::pair key(location.text + '\0' + std::string(location.library) + '\0' +
                          std::to_string(std::hash<std::string_view>()(owner)),
                      location.own);
  return locations_.try_emplace(key, std::move(location)).first->second;
}

const Location& Locator::at(Ref stack) const {
  const Location*& known = by_stack_[stack];
  if (known != nullptr) return *known;
  Location location;
  const Stack found = capture_.sites.stacks.at(stack);
  for (const NativeFrame& frame : found.native) {
    const std::string_view module = module_path(frame);
    if (is_system_library(module)) continue;
    if (!is_nvidia_library(module)) break;
    location.library = file_name(module).substr(0, max_name_bytes);
  }
  location.python = !found.python.empty();
  if (location.python) {
    const auto first_that = [&](auto is_wanted) {
      return std::ranges::find_if(
          found.python, [&](const PythonFrame& frame) { return is_wanted(owner_of(frame)); });
    };
    const auto site = first_that([](PythonOwner owner) { return owner != PythonOwner::framework; });
    const auto own = first_that([](PythonOwner owner) { return owner == PythonOwner::program; });
    location.frame = python_frame(site != found.python.end() ? *site : found.python.front());
    if (own != site && own != found.python.end()) {
      location.own =
          &shared({.frame = python_frame(*own), .text = {}, .library = {}, .python = true});
    }
  } else {
    location.frame = native_site(found);
  }
  return *(known = &shared(std::move(location)));
}

}  // namespace cutrace
