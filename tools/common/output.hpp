#pragma once

#include <string>
#include <string_view>

namespace cutrace {

// ".html" for "Report.HTML".
std::string ending_of(const std::string& path);

// False, with errno set, if it fails.
bool write_whole(int descriptor, std::string_view bytes);

// Where a verb writes: standard output if the path is empty or "-". A file is replaced whole, by
// commit(), or not at all, and a capture never. Every failure throws.
class Output {
 public:
  explicit Output(const std::string& path);
  ~Output();
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  Output& operator<<(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= flush_bytes) flush();
    return *this;
  }

  void commit();

  // The file that commit() will move into place, for a writer that opens it itself. Empty for
  // standard output, a pipe or a device.
  const std::string& draft() const { return draft_; }

  const std::string& path() const { return path_; }
  static bool is_stdout(const std::string& path) { return path.empty() || path == "-"; }

 private:
  static constexpr size_t flush_bytes = size_t{256} << 10;

  void open_draft();
  void flush();
  [[noreturn]] void fail(int error) const;

  std::string path_, target_, draft_, buffer_;
  int descriptor_ = -1;
};

}  // namespace cutrace
