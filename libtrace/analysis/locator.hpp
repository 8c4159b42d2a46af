// From a stack to the line of the program that made the call.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/short_paths.hpp"
#include "model/capture.hpp"
#include "model/python_owner.hpp"

namespace cutrace {

// What is unknown is empty, or 0.
struct Frame {
  std::string function{}, file{};
  uint32_t line = 0;
  std::string_view module{};  // empty for Python
  uint32_t offset = 0;
  std::string op{};          // the PyTorch operator that this function starts
  std::string short_path{};  // where the file's name alone would not tell which it is

  // "app.cu:65", or else "app+0x1a2b".
  std::string text() const;
};

// Looks addresses up in the modules' files. The exit summary has only the capture's own lines.
class Symbols {
 public:
  virtual ~Symbols() = default;
  // The functions at an address, inlined ones first. Nothing unless the file is the one that ran.
  virtual std::vector<Frame> resolve(const ModuleFile& module, uint32_t offset) = 0;
};

struct Location {
  Frame frame;
  std::string text;          // empty if unknown
  std::string_view library;  // one of NVIDIA's that made the call for the program
  bool python = false;
  const Location* own = nullptr;  // if this is in a package: the program's own line that led there
};

struct Operator {
  std::string name{};      // the innermost, as PyTorch's profiler has it
  std::string backward{};  // in a backward pass, autograd's function, such as "MmBackward0"

  auto operator<=>(const Operator&) const = default;  // NOLINT(modernize-use-nullptr)
};

class Locator {
 public:
  Locator(const Capture& capture, Symbols* symbols);

  // Stacks that lead to the same line, from the same line of the program's, give the same object.
  const Location& at(Ref stack) const;

  // From the inside out, less CUDA's own: Python's frames, then the native ones.
  std::vector<Frame> frames(Ref stack) const;
  // The same, with only the innermost of the frameworks' own Python frames.
  std::vector<Frame> telling_frames(Ref stack) const;

  // The framework's operator that a stack is in, such as "aten::mm". Empty if it is in none.
  Operator operator_at(Ref stack) const;

  // Among the stacks that `at` has been asked for.
  bool has_site_without_line() const;
  bool reads_symbols() const { return symbols_ != nullptr; }

 private:
  struct NativeFunction {
    Frame frame;
    bool is_cudas = false;  // the runtime's, a header's, a stub, or a kernel's host function
    bool is_stub = false;
    bool is_systems = false;  // the C library's or the like
  };
  enum class Skip { cuda, cuda_and_system };

  const std::vector<NativeFunction>& functions_at(const NativeFrame& address) const;
  std::vector<Frame> native_frames(const Stack& stack, size_t wanted, Skip skip) const;
  Frame native_site(Stack stack) const;
  std::vector<Frame> frames_of(const Stack& stack) const;
  PythonOwner owner_of(const PythonFrame& frame) const;
  Frame python_frame(const PythonFrame& frame) const;
  std::string_view module_path(const NativeFrame& frame) const;
  std::string short_path(const Frame& frame) const;
  const Location& shared(Location location) const;

  const Capture& capture_;
  Symbols* symbols_;
  std::set<std::string_view> kernels_;
  std::set<Ref> operator_modules_;
  mutable std::map<Ref, PythonOwner> owners_;  // by file
  mutable std::map<NativeFrame, std::vector<NativeFunction>> functions_;
  mutable std::optional<ShortPaths> python_paths_, native_paths_;
  mutable std::map<Ref, const Location*> by_stack_;
  mutable std::map<std::pair<std::string, const Location*>, Location> locations_;
};

}  // namespace cutrace
