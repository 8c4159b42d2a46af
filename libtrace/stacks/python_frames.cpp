#include "stacks/python_frames.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "stacks/python_layout.hpp"
#include "stacks/python_lines.hpp"
#include "support/dynamic_linker.hpp"
#include "support/hash.hpp"
#include "support/own_stack.hpp"
#include "support/utf8.hpp"

namespace cutrace {
namespace {

constexpr size_t max_text_characters = 1024;
constexpr size_t max_line_table_bytes = size_t{1} << 20;

using Address = uintptr_t;

constexpr Address code_tag = 3;  // in a frame's pointer to its code, from 3.14

// The `bytes` of an object that begin at `data`. The witness begins with the object's length.
std::string_view contents(MemoryReader& memory, Address object, uint32_t data, size_t bytes,
                          std::vector<Witness>& witnesses) {
  constexpr uint32_t start = ObjectLayout::length.offset;
  const size_t lead = data - start;
  const std::string_view all = object != 0 ? memory.read(object + start, lead + bytes) : "";
  if (all.empty()) return {};
  witnesses.push_back({object + start, std::string(all)});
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

// None of these functions takes a lock, allocates or looks into an object.
struct Interpreter {
  int minor = 0;  // 0 if there is none that can be read
  ObjectLayout layout{};
  int (*is_initialized)() = nullptr;
  int (*is_finalizing)() = nullptr;
  Address (*this_thread)() = nullptr;
  Address runtime = 0, code_type = 0, text_type = 0;

  Interpreter() {
    const auto find = [](auto& symbol, const char* name) {
      void* found = find_symbol(RTLD_DEFAULT, name);
      symbol = reinterpret_cast<std::decay_t<decltype(symbol)>>(found);
      return found != nullptr;
    };
    const char* (*get_version)() = nullptr;
    if (!find(get_version, "Py_GetVersion")) return;
    const char* version = nullptr;
    on_own_stack([&] { version = get_version(); });
    if (std::strncmp(version, "3.", 2) != 0) return;
    const long number = std::strtol(version + 2, nullptr, 10);
    if (number < 8 || number > 15) return;
    // Free-threaded builds lay their objects out differently, as did those that trace references.
    void* marker = nullptr;
    if (find(marker, number >= 13 ? "_Py_MergeZeroLocalRefcount" : "_Py_ForgetReference")) return;
    if (find(is_initialized, "Py_IsInitialized") &&
        find(is_finalizing, number >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing") &&
        find(this_thread, "PyGILState_GetThisThreadState") && find(runtime, "_PyRuntime") &&
        find(code_type, "PyCode_Type") && find(text_type, "PyUnicode_Type")) {
      minor = static_cast<int>(number);
      layout = object_layout(minor);
    }
  }

  // Notes where the text was, in `witnesses`.
  std::string text(MemoryReader& memory, Address object, std::vector<Witness>& witnesses) const {
    constexpr unsigned compact = 1U << 5, ascii = 1U << 6;
    if (memory.get(object, ObjectLayout::type) != text_type) return {};
    const uint8_t state = memory.get(object, ObjectLayout::text_state);
    const size_t width = state >> 2 & 7;
    if ((state & compact) == 0 || (width != 1 && width != 2 && width != 4)) return {};
    const uint32_t data = (state & ascii) != 0 ? layout.text.ascii : layout.text.wide;
    const size_t length = std::min(memory.get(object, ObjectLayout::length), max_text_characters);
    return utf8_of(contents(memory, object, data, length * width, witnesses), width);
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

int python_version() { return interpreter().minor; }
uintptr_t python_runtime() { return interpreter().runtime; }

bool is_python_interpreter(const Module& module) {
  return process_runs_python() && module.contains(reinterpret_cast<void*>(interpreter().code_type));
}

bool python_is_running() { return interpreter().is_initialized() != 0; }
bool python_is_finalizing() { return interpreter().is_finalizing() != 0; }

uintptr_t own_python_thread() { return python_is_running() ? interpreter().this_thread() : 0; }

uintptr_t innermost_python_frame(MemoryReader& memory, Address thread, Footprint& footprint) {
  const auto follow = [&](Address object, Pointer field) {
    if (object != 0) footprint.add(object + field.offset, sizeof object);
    return memory.get(object, field);
  };
  const auto [c_frame, frame] = interpreter().layout.thread;
  return follow(c_frame.offset != 0 ? follow(thread, c_frame) : thread, frame);
}

// A C frame is on the thread's own stack, but for the one inside the state, which has no frame.
uintptr_t own_innermost_python_frame(MemoryReader& memory, Address thread) {
  constexpr size_t state_bytes = 512;
  const auto [c_frame, frame] = interpreter().layout.thread;
  const Address found = memory.get_alone(thread, c_frame.offset != 0 ? c_frame : frame);
  if (found == 0 || !python_is_running()) return 0;
  if (c_frame.offset == 0) return found;
  return found - thread < state_bytes ? 0 : *reinterpret_cast<const Address*>(found + frame.offset);
}

bool read_python_steps(MemoryReader& memory, Address frame, size_t most,
                       std::vector<PythonStep>& steps, Footprint* footprint) {
  const ObjectLayout::Frame layout = interpreter().layout.frame;
  const Address instruction_bits = interpreter().minor < 11 ? UINT32_MAX : UINTPTR_MAX;
  const size_t frame_bytes = std::max(layout.instruction.end(), layout.owner.end());
  steps.clear();
  for (; frame != 0 && most > 0; --most) {
    const std::string_view bytes = memory.read(frame, frame_bytes);
    if (bytes.empty()) return false;
    if (footprint != nullptr) footprint->add(frame, bytes.size());
    const auto at = [&](Pointer field) {
      Address value = 0;
      std::memcpy(&value, bytes.data() + field.offset, sizeof value);
      return value;
    };
    const Address code = at(layout.code) & ~code_tag;
    const bool is_marker = layout.owner.offset != 0 &&
                           static_cast<uint8_t>(bytes[layout.owner.offset]) >= layout.marker;
    if (code != 0 && !is_marker) {
      steps.push_back({frame, code, at(layout.instruction) & instruction_bits});
    }
    frame = at(layout.previous);
  }
  return frame == 0;
}

[[gnu::hot]] std::optional<PythonFingerprints::Print> PythonFingerprints::take(Address frame,
                                                                               uint64_t seed) {
  constexpr size_t deepest = 1024;
  const Interpreter& python = interpreter();
  const ObjectLayout layout = python.layout;
  if (layout.code.number.offset == 0) return std::nullopt;
  const auto get = []<typename T>(Address object, Field<T> field) {
    return *reinterpret_cast<const T*>(object + field.offset);
  };
  // Otherwise each frame would be fetched only once the one before had come.
  for (const Address earlier : std::span(frames_).first(std::min(depth_, frames_.size()))) {
    __builtin_prefetch(reinterpret_cast<const void*>(earlier + layout.frame.previous.offset));
  }
  Print print{hash_with(1, seed), seed};
  size_t depth = 0;
  for (; frame != 0 && depth < deepest; frame = get(frame, layout.frame.previous)) {
    frames_[depth++ % frames_.size()] = frame;
    const Address code = get(frame, layout.frame.code) & ~code_tag;
    if (code == 0 || get(frame, layout.frame.owner) >= layout.frame.marker) continue;
    if (get(code, ObjectLayout::type) != python.code_type) return std::nullopt;
    const uint64_t number = get(code, layout.code.number);
    if (number == 0) return std::nullopt;
    // Each interpreter numbers its own code, so the file counts too.
    const Address instruction = get(frame, layout.frame.instruction);
    print = {hash_with(hash_with(print.first, instruction), number),
             hash_with(hash_with(print.second, number << 32 ^ get(code, layout.code.file)),
                       instruction)};
  }
  depth_ = depth;
  return print;
}

PythonCode read_python_code(MemoryReader& memory, Address address) {
  const Interpreter& python = interpreter();
  const ObjectLayout::Code& layout = python.layout.code;
  PythonCode code;
  const auto witness = [&](uint32_t from, uint32_t to) {
    const auto bytes = memory.read(address + from, to - from);
    if (!bytes.empty()) code.witnesses.push_back({address + from, std::string(bytes)});
    return !bytes.empty();
  };
  if (memory.get(address, ObjectLayout::type) != python.code_type) {
    witness(ObjectLayout::type.offset, ObjectLayout::type.end());
    return code;
  }
  if (!witness(layout.first_line.offset, layout.line_table.end())) return code;
  code.file = python.text(memory, memory.get(address, layout.file), code.witnesses);
  code.function = python.text(memory, memory.get(address, layout.function), code.witnesses);
  code.first_line = memory.get(address, layout.first_line);
  const Address table = memory.get(address, layout.line_table);
  const size_t bytes = std::min(memory.get(table, ObjectLayout::length), max_line_table_bytes);
  code.line_table = contents(memory, table, ObjectLayout::bytes_data, bytes, code.witnesses);
  // From 3.12, each code object has a number of its own among those fields.
  if (python.minor >= 12) code.witnesses.resize(1);
  return code;
}

// In a freed object, the count of references is 0 or has become the allocator's pointer. From 3.14
// its top two bytes are flags.
bool python_object_is_alive(MemoryReader& memory, Address object) {
  const uint64_t references = memory.get(object, ObjectLayout::references) << 16 >> 16;
  return references != 0 && references <= UINT32_MAX;
}

uint32_t PythonCode::line_at(const PythonStep& step) const {
  const Interpreter& python = interpreter();
  const int64_t index = static_cast<int32_t>(step.instruction);
  const auto offset =
      static_cast<int64_t>(step.instruction - step.code - python.layout.code.instructions);
  // A frame that has not begun is one instruction before its first.
  const int64_t number = python.minor < 10    ? line_by_steps(line_table, first_line, index)
                         : python.minor == 10 ? line_by_stretches(line_table, first_line, 2 * index)
                         : offset >= -2       ? line_by_locations(line_table, first_line, offset)
                                              : 0;
  return static_cast<uint32_t>(std::clamp<int64_t>(number, 0, INT32_MAX));
}

}  // namespace cutrace
