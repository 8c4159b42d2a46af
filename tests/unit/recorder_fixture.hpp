#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include "read/reader.hpp"
#include "record/recorder.hpp"

namespace cutrace {

inline constexpr uint64_t ms = 1'000'000;

// A recorder with a real file, in a folder that goes with the test.
class RecorderTest : public testing::Test {
 protected:
  explicit RecorderTest(uint64_t capacity = uint64_t{16} << 20)
      : process({new_folder(), "test", "./test", "host", capacity, Mode::light, {}}) {}
  ~RecorderTest() override { std::filesystem::remove_all(folder); }

  std::string path() { return process.writer.checked_path(); }
  Capture read() { return read_capture_file(path()); }

  static void record(ThreadRecorder& thread, Row row, uint64_t start_ns, uint64_t duration_ns,
                     int result = 0) {
    thread.prepare(row_of(row).type);
    thread.start(start_ns);
    thread.finish(result, start_ns + duration_ns);
  }

  static const CallFigures& figures(const Capture& capture, Row row) {
    return capture.calls.at(row_of(row).type.id).figures;
  }

  std::string folder;
  Recorder process;

 private:
  std::string new_folder() {
    folder = testing::TempDir() + "cutrace-unit-XXXXXX";
    return mkdtemp(folder.data());
  }
};

}  // namespace cutrace
