#include "tools/common/capture_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <vector>

#include "read/block_walk.hpp"
#include "text/text.hpp"
#include "tools/common/output.hpp"

namespace cutrace {
namespace {

// A capture of the default size always passes. A larger one is mostly events, which pack to about a
// tenth, where a file that is built to fill a disk packs to a thousandth.
constexpr uint64_t always_unpacked_bytes = uint64_t{256} << 20;
constexpr uint64_t max_packing_ratio = 64;

// zlib passes a file that is not gzipped through as it is.
class Unpacker {
 public:
  explicit Unpacker(const std::string& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) throw CaptureError(std::strerror(errno));
  }

  bool is_gzipped() { return gzdirect(file_.get()) == 0; }

  // Fewer than `bytes` only at the end.
  size_t read(void* out, size_t bytes) {
    gzclearerr(file_.get());  // or zlib misses a truncation that falls between two reads
    const int got = gzread(file_.get(), out, static_cast<unsigned>(bytes));
    int code = Z_OK;
    gzerror(file_.get(), &code);
    if (code == Z_ERRNO) throw CaptureError(std::strerror(errno));
    if (code == Z_BUF_ERROR) throw CaptureError("its gzip data is truncated; copy it again");
    if (got < 0) throw CaptureError("its gzip data is corrupt");
    return static_cast<size_t>(got);
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

class Beginning final : public Source {
 public:
  Beginning(Unpacker& file, size_t bytes) : bytes_(bytes) {
    bytes_.resize(file.read(bytes_.data(), bytes));
  }

  uint64_t size() const override { return bytes_.size(); }
  bool read(uint64_t offset, void* out, size_t bytes) override {
    return MemorySource(bytes_).read(offset, out, bytes);
  }
  bool is_locked() const override { return false; }

 private:
  std::vector<std::byte> bytes_;
};

[[noreturn]] void cannot_unpack() {
  throw CaptureError(std::string("cannot unpack it: ") + std::strerror(errno) +
                     "; set TMPDIR to a folder with room, or gunzip it");
}

// In memory if it is small, so that no folder need be writable.
int nameless_file(uint64_t bytes) {
  if (bytes <= always_unpacked_bytes) return memfd_create("capture", MFD_CLOEXEC);
  const char* folder = std::getenv("TMPDIR");
  std::string path = folder != nullptr && *folder != '\0' ? folder : "/tmp";
  const int descriptor = mkostemp(path.append("/cutrace-XXXXXX").data(), O_CLOEXEC);
  if (descriptor >= 0) unlink(path.c_str());
  return descriptor;
}

// It reads on past the last block, since the checksum comes at the very end.
std::unique_ptr<Source> unpack(Unpacker& file, uint64_t packed_bytes, uint64_t used_bytes) {
  const uint64_t most =
      std::min(always_unpacked_bytes + max_packing_ratio * packed_bytes, max_capture_bytes);
  const int descriptor = nameless_file(used_bytes);
  if (descriptor < 0) cannot_unpack();
  auto unpacked = std::make_unique<FileSource>(descriptor);
  std::signal(SIGXFSZ, SIG_IGN);
  std::string part(size_t{256} << 10, '\0');
  for (uint64_t done = 0, got = 0; (got = file.read(part.data(), part.size())) > 0; done += got) {
    if (done + got > most) {
      throw CaptureError("its " + format_bytes(packed_bytes) + " unpack to more than " +
                         format_bytes(most) + ", unlike a real capture; gunzip it if you trust it");
    }
    if (done < used_bytes && !write_whole(descriptor, {part.data(), got})) cannot_unpack();
  }
  return unpacked;
}

}  // namespace

std::unique_ptr<Source> open_capture(const std::string& path) {
  auto plain = std::make_unique<FileSource>(path);
  Unpacker file(path);
  if (!file.is_gzipped()) return plain;
  return unpack(file, plain->size(), read_header(*open_beginning(path, header_bytes)).used);
}

std::unique_ptr<Source> open_beginning(const std::string& path, size_t bytes) {
  const FileSource regular_file(path);  // zlib would wait for ever on a FIFO
  Unpacker file(path);
  return std::make_unique<Beginning>(file, bytes);
}

}  // namespace cutrace
