#include "stacks/python_frames.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "stacks/python_lines.hpp"
#include "support/dynamic_linker.hpp"
#include "support/hash.hpp"
#include "support/own_stack.hpp"
#include "support/utf8.hpp"

namespace cutrace {
namespace {

constexpr size_t max_frames_searched = 128;
constexpr size_t max_text_characters = 1024;
constexpr size_t max_line_table_bytes = size_t{1} << 20;

// Byte offsets in CPython's structures. They hold for every release of one minor version.
struct Layout {
  int minor;
  struct {
    int c_frame;  // -1 where the state points at the frame itself
    int frame;    // in the C frame, or else in the state
  } thread;
  struct {
    int previous, code, instruction;
  } frame;
  struct {
    int file;  // with the function's name next
    int first_line, line_table, instructions;
  } code;
  struct {
    int ascii, wide;
  } text;
};

constexpr Layout layouts[] = {
    {8, {-1, 24}, {24, 32, 104}, {104, 40, 120, 0}, {48, 72}},
    {9, {-1, 24}, {24, 32, 104}, {104, 40, 120, 0}, {48, 72}},
    {10, {-1, 24}, {24, 32, 96}, {104, 40, 120, 0}, {48, 72}},
    {11, {56, 8}, {48, 32, 56}, {112, 72, 136, 184}, {48, 72}},
    {12, {56, 0}, {8, 0, 56}, {112, 68, 136, 192}, {40, 56}},
    {13, {-1, 72}, {8, 0, 56}, {112, 68, 136, 200}, {40, 56}},
    {14, {-1, 72}, {8, 0, 56}, {112, 68, 136, 208}, {40, 56}},
    {15, {-1, 72}, {8, 0, 56}, {112, 68, 136, 208}, {40, 56}},
};

constexpr int object_type = 8, object_length = 16, text_state = 32, bytes_data = 32;

using Address = uintptr_t;

// The start of a structure, up to the field at `last`. One that cannot be read is all zeros.
class Fields {
 public:
  Fields(MemoryReader& memory, Address start, int last)
      : address(start), bytes_(memory.read(start, static_cast<size_t>(last) + sizeof(Address))) {}

  template <typename T = Address>
  T at(int offset) const {
    T value{};
    if (!bytes_.empty()) std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

  Address address;

 private:
  std::string_view bytes_;
};

// Neither of these functions takes a lock, allocates or looks into an object.
struct Interpreter {
  const Layout* layout = nullptr;
  int (*is_initialized)() = nullptr;
  Address (*this_thread)() = nullptr;
  void *code_type = nullptr, *text_type = nullptr;

  Interpreter() {
    const auto find = [](auto& symbol, const char* name) {
      symbol = reinterpret_cast<std::decay_t<decltype(symbol)>>(find_symbol(RTLD_DEFAULT, name));
      return symbol != nullptr;
    };
    const char* (*get_version)() = nullptr;
    if (!find(get_version, "Py_GetVersion")) return;
    const char* version = nullptr;
    on_own_stack([&] { version = get_version(); });
    if (std::strncmp(version, "3.", 2) != 0) return;
    const long minor = std::strtol(version + 2, nullptr, 10);
    // Free-threaded builds lay their objects out differently, as did those that trace references.
    void* marker = nullptr;
    if (find(marker, minor >= 13 ? "_Py_MergeZeroLocalRefcount" : "_Py_ForgetReference")) return;
    if (!find(is_initialized, "Py_IsInitialized") ||
        !find(this_thread, "PyGILState_GetThisThreadState") || !find(code_type, "PyCode_Type") ||
        !find(text_type, "PyUnicode_Type")) {
      return;
    }
    for (const Layout& known : layouts) {
      if (known.minor == minor) layout = &known;
    }
  }

  Address innermost_frame(MemoryReader& memory) const {
    Address holder = is_initialized() != 0 ? this_thread() : 0;
    const auto [c_frame, frame] = layout->thread;
    if (c_frame >= 0) holder = Fields(memory, holder, c_frame).at(c_frame);
    return Fields(memory, holder, frame).at(frame);
  }

  // None for the frames that mark an entry into the interpreter. From 3.14 the low bits are a tag.
  std::optional<Fields> code_of(MemoryReader& memory, const Fields& frame) const {
    const Fields code(memory, frame.at(layout->frame.code) & ~Address{3}, layout->code.line_table);
    return code.at<void*>(object_type) == code_type ? std::optional(code) : std::nullopt;
  }

  PythonText text(MemoryReader& memory, Address address) const {
    constexpr unsigned compact = 1U << 5, ascii = 1U << 6;
    const Fields object(memory, address, text_state);
    if (object.at<void*>(object_type) != text_type) return {};
    const auto state = object.at<uint8_t>(text_state);
    const size_t width = state >> 2 & 7;
    if ((state & compact) == 0 || (width != 1 && width != 2 && width != 4)) return {};
    const int data = (state & ascii) != 0 ? layout->text.ascii : layout->text.wide;
    return {memory.read(address + static_cast<Address>(data),
                        std::min(object.at<size_t>(object_length), max_text_characters) * width),
            width};
  }

  uint32_t line(MemoryReader& memory, const Fields& frame, const Fields& code) const {
    const Fields bytes(memory, code.at(layout->code.line_table), object_length);
    const std::string_view table =
        memory.read(bytes.address + bytes_data,
                    std::min(bytes.at<size_t>(object_length), max_line_table_bytes));
    const int64_t first = code.at<int32_t>(layout->code.first_line);
    const int64_t index = frame.at<int32_t>(layout->frame.instruction);
    const auto offset = static_cast<int32_t>(frame.at(layout->frame.instruction) - code.address -
                                             static_cast<Address>(layout->code.instructions));
    const int64_t number = layout->minor < 10    ? line_by_steps(table, first, index)
                           : layout->minor == 10 ? line_by_stretches(table, first, 2 * index)
                                                 : line_by_locations(table, first, offset);
    return static_cast<uint32_t>(std::clamp<int64_t>(number, 0, INT32_MAX));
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

PythonStack python_stack(MemoryReader& memory, bool is_main_thread) {
  const Interpreter& python = interpreter();
  PythonStack stack;
  if (python.layout == nullptr) return stack;
  const Layout& layout = *python.layout;
  memory.begin(!is_main_thread);
  Owner best = Owner::framework;
  Address next = python.innermost_frame(memory), last_file = 0;
  for (size_t depth = 0; next != 0 && depth < max_frames_searched && best != Owner::program;
       ++depth) {
    const Fields frame(memory, next, layout.frame.instruction);
    next = frame.at(layout.frame.previous);
    const std::optional<Fields> code = python.code_of(memory, frame);
    if (!code || code->at(layout.code.file) == last_file) continue;
    last_file = code->at(layout.code.file);
    const PythonText file = python.text(memory, last_file);
    if (file.bytes.empty() || file.bytes == "<shim>") continue;
    const Owner owner = file.width == 1 ? owner_of(file.bytes) : owner_of(file.utf8());
    if (stack.size > 0 && owner <= best) continue;
    if (best == Owner::framework && owner != best) stack.site = stack.size;
    best = owner;
    stack.lines[stack.size++] = {file, python.text(memory, code->at(layout.code.file + 8)),
                                 python.line(memory, frame, *code)};
  }
  // Frames are freed only once this is false, so if it is still true, they were whole.
  return python.is_initialized() != 0 ? stack : PythonStack{};
}

}  // namespace cutrace
