// Another preloaded library, which finds the next function with RTLD_NEXT. It counts frees, and can
// make the file system fail.
#include <dlfcn.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

namespace {

int frees = 0;

template <typename Function>
Function* next(Function*, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

[[gnu::destructor]] void report() {
  if (frees > 0) std::printf("the shim saw %d frees\n", frees);
}

}  // namespace

extern "C" int cudaFree(void* address) {
  ++frees;
  return next(cudaFree, "cudaFree")(address);
}

extern "C" int posix_fallocate64(int descriptor, off_t offset, off_t length) {
  const char* room = std::getenv("SHIM_DISK_BYTES");
  if (room != nullptr && offset + length > std::strtol(room, nullptr, 10)) return ENOSPC;
  return next(posix_fallocate64, "posix_fallocate64")(descriptor, offset, length);
}

extern "C" void* mmap64(void* address, size_t length, int protection, int flags, int descriptor,
                        off_t offset) noexcept {
  if (descriptor >= 0 && (flags & MAP_SHARED) != 0 &&
      std::getenv("SHIM_NO_SHARED_MAPS") != nullptr) {
    errno = ENODEV;
    return MAP_FAILED;
  }
  return next(mmap64, "mmap64")(address, length, protection, flags, descriptor, offset);
}
