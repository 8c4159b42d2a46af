#include "stacks/python_frames.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "support/dynamic_linker.hpp"
#include "support/hash.hpp"
#include "support/utf8.hpp"

namespace cutrace {
namespace {

constexpr size_t max_frames_searched = 128;
constexpr size_t max_text_characters = 1024;

// Byte offsets in CPython's structures. They hold for every release of one minor version.
struct Layout {
  int minor;
  int c_frame;         // in the thread's state; -1 where that points at the frame itself
  int frame;           // in the C frame, or else in the state
  int previous, code;  // in a frame
  int file;            // in a code object, with the function's name next
  int ascii_data, wide_data;
};

constexpr Layout layouts[] = {
    {8, -1, 24, 24, 32, 104, 48, 72},  {9, -1, 24, 24, 32, 104, 48, 72},
    {10, -1, 24, 24, 32, 104, 48, 72}, {11, 56, 8, 48, 32, 112, 48, 72},
    {12, 56, 0, 8, 0, 112, 40, 56},    {13, -1, 72, 8, 0, 112, 40, 56},
    {14, -1, 72, 8, 0, 112, 40, 56},
};

using Address = uintptr_t;

template <typename T = Address>
T field(Address object, int offset) {
  T value{};
  std::memcpy(&value, reinterpret_cast<const char*>(object) + offset, sizeof value);
  return value;
}

// None of these functions takes a lock, allocates or touches a reference count.
struct Interpreter {
  const Layout* layout = nullptr;
  int (*is_initialized)() = nullptr;
  Address (*this_thread)() = nullptr;
  int (*frame_line)(Address) = nullptr;      // all but 3.11
  int (*code_line)(Address, int) = nullptr;  // 3.11
  void *code_type = nullptr, *text_type = nullptr;

  Interpreter() {
    const auto find = [](auto& symbol, const char* name) {
      symbol = reinterpret_cast<std::decay_t<decltype(symbol)>>(find_symbol(RTLD_DEFAULT, name));
      return symbol != nullptr;
    };
    const char* (*get_version)() = nullptr;
    if (!find(get_version, "Py_GetVersion") || std::strncmp(get_version(), "3.", 2) != 0) return;
    const long minor = std::strtol(get_version() + 2, nullptr, 10);
    // Free-threaded builds lay their objects out differently, as did those that trace references.
    void* marker = nullptr;
    if (find(marker, minor >= 13 ? "_Py_MergeZeroLocalRefcount" : "_Py_ForgetReference")) return;
    if (!find(is_initialized, "Py_IsInitialized") ||
        !find(this_thread, "PyGILState_GetThisThreadState") || !find(code_type, "PyCode_Type") ||
        !find(text_type, "PyUnicode_Type") || !find(code_line, "PyCode_Addr2Line") ||
        !find(frame_line,
              minor < 12 ? "PyFrame_GetLineNumber" : "PyUnstable_InterpreterFrame_GetLine")) {
      return;
    }
    for (const Layout& known : layouts) {
      if (known.minor == minor) layout = &known;
    }
  }

  static bool has_type(Address object, void* type) {
    return object != 0 && field<void*>(object, 8) == type;
  }

  Address innermost_frame() const {
    Address holder = is_initialized() != 0 ? this_thread() : 0;
    if (holder != 0 && layout->c_frame >= 0) holder = field(holder, layout->c_frame);
    return holder != 0 ? field(holder, layout->frame) : 0;
  }

  // 0 for the frames that mark an entry into the interpreter. From 3.14 the low bits are a tag.
  Address code_of(Address frame) const {
    const Address code = field(frame, layout->code) & ~Address{3};
    return has_type(code, code_type) ? code : 0;
  }

  PythonText text(Address object) const {
    constexpr unsigned compact = 1U << 5, ascii = 1U << 6;
    if (!has_type(object, text_type)) return {};
    const auto state = field<uint8_t>(object, 32);
    const size_t width = state >> 2 & 7;
    if ((state & compact) == 0 || (width != 1 && width != 2 && width != 4)) return {};
    const int data = (state & ascii) != 0 ? layout->ascii_data : layout->wide_data;
    return {{reinterpret_cast<const char*>(object) + data,
             std::min(field<size_t>(object, 16), max_text_characters) * width},
            width};
  }

  uint32_t line(Address frame, Address code) const {
    constexpr int last_instruction = 56, instructions = 184;
    const int number = layout->minor == 11
                           ? code_line(code, static_cast<int>(field(frame, last_instruction) -
                                                              code - instructions))
                           : frame_line(frame);
    return static_cast<uint32_t>(std::max(number, 0));
  }
};

// With no lock, so that nothing can be left held across a fork.
const Interpreter& interpreter() {
  static constinit std::atomic<const Interpreter*> cached{nullptr};
  const Interpreter* known = cached.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  const auto* fresh = new Interpreter;
  if (cached.compare_exchange_strong(known, fresh)) return *fresh;
  delete fresh;
  return *known;
}

enum class Owner { framework, package, program };

Owner owner_of(std::string_view file) {
  constexpr std::string_view packages = "-packages/";
  constexpr std::string_view frameworks[] = {"torch", "cupy",   "cupyx",      "jax",  "jaxlib",
                                             "numba", "triton", "tensorflow", "cuda", "pycuda"};
  const size_t at = file.find(packages);
  if (at == std::string_view::npos) {
    const bool standard = file.starts_with("<frozen") || file.find("/lib/python3") != file.npos ||
                          file.find("/lib64/python3") != file.npos;
    return standard ? Owner::framework : Owner::program;
  }
  file.remove_prefix(at + packages.size());
  const std::string_view package = file.substr(0, file.find('/'));
  return std::count(std::begin(frameworks), std::end(frameworks), package) > 0 ? Owner::framework
                                                                               : Owner::package;
}

}  // namespace

// A lone surrogate stands for a byte of a file name that was not UTF-8.
std::string PythonText::utf8() const {
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += width) {
    uint32_t point = 0;
    std::memcpy(&point, bytes.data() + at, width);
    if (point >= 0xdc80 && point <= 0xdcff) {
      text += static_cast<char>(point);
    } else {
      append_utf8(text, point);
    }
  }
  return text;
}

uint64_t PythonStack::hash() const {
  uint64_t value = size;
  for (size_t i = 0; i < size; ++i) {
    value =
        hash_bytes(lines[i].function.bytes, hash_bytes(lines[i].file.bytes, value + lines[i].line));
  }
  return value;
}

bool process_runs_python() { return interpreter().layout != nullptr; }

PythonStack python_stack() {
  const Interpreter& python = interpreter();
  PythonStack stack;
  if (python.layout == nullptr) return stack;
  Owner best = Owner::framework;
  Address frame = python.innermost_frame();
  for (size_t depth = 0; frame != 0 && depth < max_frames_searched && best != Owner::program;
       ++depth, frame = field(frame, python.layout->previous)) {
    const Address code = python.code_of(frame);
    const PythonText file =
        code != 0 ? python.text(field(code, python.layout->file)) : PythonText{};
    if (file.bytes.empty() || file.bytes == "<shim>") continue;
    const Owner owner = file.width == 1 ? owner_of(file.bytes) : owner_of(file.utf8());
    if (stack.size > 0 && owner <= best) continue;
    if (best == Owner::framework && owner != best) stack.site = stack.size;
    best = owner;
    stack.lines[stack.size++] = {file, python.text(field(code, python.layout->file + 8)),
                                 python.line(frame, code)};
  }
  return stack;
}

}  // namespace cutrace
