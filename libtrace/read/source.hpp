#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "format/writer.hpp"

namespace cutrace {

// Nothing of the capture can be read. The message names the cause.
class CaptureError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The bytes of a capture, which may be changing. Offsets and sizes are multiples of 8.
class Source {
 public:
  virtual ~Source() = default;
  virtual uint64_t size() const = 0;
  // False if the range is not all there.
  virtual bool read(uint64_t offset, void* out, size_t bytes) = 0;
  // Whether a writer holds the file's lock.
  virtual bool is_locked() const = 0;
};

// A capture in this process's own memory, aligned to 8 bytes.
class MemorySource final : public Source {
 public:
  explicit MemorySource(std::span<const std::byte> bytes) : bytes_(bytes) {}
  uint64_t size() const override { return bytes_.size(); }
  bool read(uint64_t offset, void* out, size_t bytes) override;
  bool is_locked() const override { return false; }

 private:
  std::span<const std::byte> bytes_;
};

// The capture that this process is writing, which may grow while it is read.
class WriterSource final : public Source {
 public:
  explicit WriterSource(const CaptureWriter& writer) : writer_(writer) {}
  uint64_t size() const override { return writer_.bytes().size(); }
  bool read(uint64_t offset, void* out, size_t bytes) override {
    return MemorySource(writer_.bytes()).read(offset, out, bytes);
  }
  bool is_locked() const override { return false; }

 private:
  const CaptureWriter& writer_;
};

// Reads with pread, not a mapping, so a file that shrinks meanwhile cannot raise SIGBUS.
class FileSource final : public Source {
 public:
  explicit FileSource(const std::string& path);
  // Takes over the descriptor of a regular file.
  explicit FileSource(int descriptor) : descriptor_(descriptor) {}
  ~FileSource() override;
  FileSource(const FileSource&) = delete;
  FileSource& operator=(const FileSource&) = delete;

  uint64_t size() const override;
  bool read(uint64_t offset, void* out, size_t bytes) override;
  bool is_locked() const override;

 private:
  int descriptor_;
};

}  // namespace cutrace
