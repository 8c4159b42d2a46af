// Where each version of CPython keeps what the tracer reads.
#pragma once

#include <pthread.h>

#include "stacks/memory_reader.hpp"

namespace cutrace {

using Pointer = Field<uintptr_t>;

// Extensions are compiled against these, so they hold for every release of one minor version.
struct ObjectLayout {
  struct Thread {
    Pointer c_frame;  // at 0 where the state points at the frame itself
    Pointer frame;    // in the C frame, or else in the state
  } thread;
  struct Frame {
    Pointer previous, code;
    Pointer instruction;     // before 3.11, an index in its low half
    Field<uint8_t> owner{};  // from 3.12

    // From this owner up, a frame only marks an entry into the interpreter.
    static constexpr uint8_t marker = 3;
  } frame;
  struct Code {
    Field<int32_t> first_line;
    Pointer file, function, line_table;
    uint32_t instructions;
    Field<uint32_t> number{};  // from 3.12: `co_version`, which no other code has unless it is 0
  } code;
  struct Text {
    uint32_t ascii, wide;  // where the characters begin
  } text;

  static constexpr Field<uint64_t> references{0};
  static constexpr Pointer type{8};
  static constexpr Field<size_t> length{16};
  static constexpr Field<uint8_t> text_state{32};
  static constexpr uint32_t bytes_data = 32;
};

constexpr ObjectLayout object_layout(int minor) {
  const auto since = [&](int version, uint32_t offset, uint32_t before) {
    return minor >= version ? offset : before;
  };
  if (minor < 11) {
    return {
        .thread = {.c_frame{}, .frame{24}},
        .frame = {.previous{24}, .code{32}, .instruction{since(10, 96, 104)}},
        .code = {.first_line{40}, .file{104}, .function{112}, .line_table{120}, .instructions = 0},
        .text = {.ascii = 48, .wide = 72}};
  }
  if (minor == 11) {
    return {.thread = {.c_frame{56}, .frame{8}},
            .frame = {.previous{48}, .code{32}, .instruction{56}},
            .code = {.first_line{72},
                     .file{112},
                     .function{120},
                     .line_table{136},
                     .instructions = 184},
            .text = {.ascii = 48, .wide = 72}};
  }
  return {.thread = {.c_frame{since(13, 0, 56)}, .frame{since(13, 72, 0)}},
          .frame = {.previous{8}, .code{0}, .instruction{56}, .owner{since(14, 74, 70)}},
          .code = {.first_line{68},
                   .file{112},
                   .function{120},
                   .line_table{136},
                   .instructions = since(14, 208, since(13, 200, 192)),
                   .number{92}},
          .text = {.ascii = 40, .wide = 56}};
}

// `_gil_runtime_state`, which is the same in every version.
struct InterpreterLock {
  struct Status {
    uint64_t interval_us;
    uintptr_t last_holder;
    int32_t locked;
    uint64_t switches;  // from one thread to another
  } status;
  pthread_cond_t condition;
  pthread_mutex_t mutex;
  pthread_cond_t switch_condition;
  pthread_mutex_t switch_mutex;
};

// The middle of `_gc_runtime_state`, up to 3.12.
struct Generations {
  uint64_t generations[3][3];
  uintptr_t youngest;  // points at those, which shows that this is the place
  uint64_t permanent[3], statistics[3][3];
  int32_t collecting;
};

// CPython's private state, which a patch release may move. So it is checked before it is believed.
// What is at offset 0 and has a comment is not in that version.
struct RuntimeLayout {
  struct Runtime {
    Pointer interpreters;
    uint32_t lock = 0;         // before 3.12
    uint32_t generations = 0;  // in 3.8
  } runtime;
  struct Interpreter {
    Pointer next, threads;
    Pointer lock{};               // from 3.12
    uint32_t generations = 0;     // from 3.9 to 3.12
    Field<int32_t> collecting{};  // from 3.13
  } interpreter;
  struct Thread {
    Pointer handle;
    Field<uint64_t> tid{};     // from 3.11
    Field<uint32_t> status{};  // from 3.12

    static constexpr Pointer next{8}, interpreter{16};
    static constexpr uint32_t latest_of_its_thread = 1U << 3;  // `bound_gilstate`
  } thread;
};

// From 3.8 to 3.12.
inline constexpr RuntimeLayout unpublished_layouts[] = {
    {.runtime = {.interpreters{32}, .lock = 1152, .generations = 368},
     .interpreter = {.next{0}, .threads{8}},
     .thread = {.handle{176}}},
    {.runtime = {.interpreters{32}, .lock = 352},
     .interpreter = {.next{0}, .threads{8}, .generations = 640},
     .thread = {.handle{176}}},
    {.runtime = {.interpreters{32}, .lock = 352},
     .interpreter = {.next{0}, .threads{8}, .generations = 640},
     .thread = {.handle{176}}},
    {.runtime = {.interpreters{40}, .lock = 360},
     .interpreter = {.next{0}, .threads{16}, .generations = 672},
     .thread = {.handle{152}, .tid{160}}},
    {.runtime = {.interpreters{40}},
     .interpreter = {.next{0}, .threads{72}, .lock{384}, .generations = 136},
     .thread = {.handle{136}, .tid{144}, .status{24}}},
};

// `_Py_DebugOffsets`, with which the runtime's state begins: where it has each offset.
struct DebugOffsets {
  using Offset = Field<uint32_t>;
  static constexpr std::string_view cookie = "xdebugpy";
  static constexpr Offset interpreters{40}, next{64}, threads{72};
  Offset collector, collecting, lock, handle, tid, status;
};

// From 3.13.
inline constexpr DebugOffsets published_layouts[] = {
    {.collector{80}, .collecting{576}, .lock{112}, .handle{192}, .tid{200}, .status{216}},
    {.collector{88}, .collecting{656}, .lock{120}, .handle{216}, .tid{224}, .status{240}},
    {.collector{88}, .collecting{760}, .lock{120}, .handle{240}, .tid{248}, .status{264}},
};

}  // namespace cutrace
