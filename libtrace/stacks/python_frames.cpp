#include "stacks/python_frames.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "format/site_layout.hpp"
#include "stacks/python_lines.hpp"
#include "support/dynamic_linker.hpp"
#include "support/own_stack.hpp"
#include "support/utf8.hpp"

namespace cutrace {
namespace {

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

// The `bytes` of an object that begin at `data`. The witness begins with the object's length.
std::string_view contents(MemoryReader& memory, Address object, int data, size_t bytes,
                          std::vector<Witness>& witnesses) {
  const auto lead = static_cast<size_t>(data - object_length);
  const std::string_view all = object != 0 ? memory.read(object + object_length, lead + bytes) : "";
  if (all.empty()) return {};
  witnesses.push_back({object + object_length, std::string(all)});
  return all.substr(lead);
}

// A lone surrogate stands for a byte of a file name that was not UTF-8.
std::string utf8_of(std::string_view characters, size_t width) {
  std::string text;
  for (size_t at = 0; at < characters.size(); at += width) {
    uint32_t point = 0;
    std::memcpy(&point, characters.data() + at, width);
    if (point >= 0xdc80 && point <= 0xdcff) {
      text += static_cast<char>(point);
    } else {
      append_utf8(text, point);
    }
  }
  return text;
}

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

  // Notes where the text was, in `witnesses`.
  std::string text(MemoryReader& memory, Address address, std::vector<Witness>& witnesses) const {
    constexpr unsigned compact = 1U << 5, ascii = 1U << 6;
    const Fields object(memory, address, text_state);
    if (object.at<void*>(object_type) != text_type) return {};
    const auto state = object.at<uint8_t>(text_state);
    const size_t width = state >> 2 & 7;
    if ((state & compact) == 0 || (width != 1 && width != 2 && width != 4)) return {};
    const int data = (state & ascii) != 0 ? layout->text.ascii : layout->text.wide;
    const size_t bytes = std::min(object.at<size_t>(object_length), max_text_characters) * width;
    return utf8_of(contents(memory, address, data, bytes, witnesses), width);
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

}  // namespace

bool process_runs_python() { return interpreter().layout != nullptr; }

bool is_python_interpreter(const Module& module) {
  return process_runs_python() && module.contains(interpreter().code_type);
}

bool python_is_running() { return interpreter().is_initialized() != 0; }

void read_python_steps(MemoryReader& memory, std::vector<PythonStep>& steps) {
  const Layout& layout = *interpreter().layout;
  steps.clear();
  // Up to half of them only mark an entry into the interpreter.
  Address next = interpreter().innermost_frame(memory);
  for (size_t depth = 0; next != 0 && depth < 2 * max_python_frames; ++depth) {
    const Fields frame(memory, next, layout.frame.instruction);
    next = frame.at(layout.frame.previous);
    const Address code = frame.at(layout.frame.code) & ~Address{3};  // from 3.14, with a tag
    const Address instruction = layout.minor < 11 ? frame.at<uint32_t>(layout.frame.instruction)
                                                  : frame.at(layout.frame.instruction);
    if (code != 0) steps.push_back({code, instruction});
  }
}

PythonCode read_python_code(MemoryReader& memory, Address address) {
  const Interpreter& python = interpreter();
  const auto& [file, first_line, line_table, instructions] = python.layout->code;
  PythonCode code;
  const auto witness = [&](int from, int last) {
    const Address start = address + static_cast<Address>(from);
    const auto bytes = memory.read(start, static_cast<size_t>(last - from) + sizeof(Address));
    if (!bytes.empty()) code.witnesses.push_back({start, std::string(bytes)});
    return !bytes.empty();
  };
  if (Fields(memory, address, object_type).at<void*>(object_type) != python.code_type) {
    witness(object_type, object_type);
    return code;
  }
  if (!witness(first_line, line_table)) return code;
  const Fields fields(memory, address, line_table);
  code.file = python.text(memory, fields.at(file), code.witnesses);
  if (code.file == "<shim>") code.file.clear();
  code.function = python.text(memory, fields.at(file + 8), code.witnesses);
  code.first_line = fields.at<int32_t>(first_line);
  const Fields table(memory, fields.at(line_table), object_length);
  code.line_table =
      contents(memory, table.address, bytes_data,
               std::min(table.at<size_t>(object_length), max_line_table_bytes), code.witnesses);
  // From 3.12, each code object has a number of its own among those fields.
  if (python.layout->minor >= 12) code.witnesses.resize(1);
  return code;
}

uint32_t PythonCode::line_at(const PythonStep& step) const {
  const Layout& layout = *interpreter().layout;
  const int64_t index = static_cast<int32_t>(step.instruction);
  const auto offset = static_cast<int32_t>(step.instruction - step.code -
                                           static_cast<Address>(layout.code.instructions));
  const int64_t number = layout.minor < 10    ? line_by_steps(line_table, first_line, index)
                         : layout.minor == 10 ? line_by_stretches(line_table, first_line, 2 * index)
                                              : line_by_locations(line_table, first_line, offset);
  return static_cast<uint32_t>(std::clamp<int64_t>(number, 0, INT32_MAX));
}

}  // namespace cutrace
