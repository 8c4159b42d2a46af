// The walker, against the C library's unwinder.
#include <alloca.h>
#include <execinfo.h>

#include <cstdlib>

#include "tests/unit/recorder_fixture.hpp"

namespace cutrace {
namespace {

class StackTest : public RecorderTest {
 protected:
  // Both leave out this frame, whose two calls are at different addresses.
  [[gnu::noinline]] Ref walk_and_compare() {
    void* expected[256];
    const auto depth = static_cast<size_t>(backtrace(expected, 256));
    const Ref ref = walker.native(0, false);
    const Capture capture = read();
    const std::vector<NativeFrame> frames = capture.sites.stacks.at(ref).native;
    // A sanitizer's backtrace() starts with a frame of its own.
    size_t first = 0;
    while (first < depth && expected[first] != __builtin_return_address(0)) ++first;
    EXPECT_EQ(frames.size(), std::min(depth - first + 1, max_native_frames));
    for (size_t i = 1; i < frames.size(); ++i) {
      const void* address = expected[first + i - 1];
      EXPECT_EQ(frames[i].offset + 1,
                reinterpret_cast<uintptr_t>(address) - module_at(address).bias);
    }
    return ref;
  }

  StackWalker walker{process.stacks};
};

TEST_F(StackTest, RememberedWalksAreTheSameAsNewOnes) {
  std::set<Ref> stacks;
  for (int round = 0; round < 3; ++round) {
    stacks.insert(walk_and_compare());
    stacks.insert(walk_and_compare());
  }
  EXPECT_EQ(stacks.size(), 2U);
}

// They have one stack pointer and one hint, and part at two depths.
TEST_F(StackTest, AnyNumberOfCallSitesAreToldApart) {
  std::set<Ref> stacks;
  const auto six_times = [](const std::function<void()>& step) {
    step(), step(), step(), step(), step(), step();
    asm volatile("");
  };
  for (int round = 0; round < 2; ++round) {
    six_times([&] { six_times([&] { stacks.insert(walk_and_compare()); }); });
  }
  EXPECT_EQ(stacks.size(), 36U);
}

// With both, g++ keeps the frame's base in memory, as in the functions that launch cuDNN's kernels.
TEST_F(StackTest, AFrameThatIsRealignedAndOfVaryingSizeIsWalked) {
  const std::function<void(size_t)> realigned = [&](size_t bytes) {
    alignas(64) char aligned[64];
    asm volatile("" : : "r"(aligned), "r"(alloca(bytes)) : "memory");
    for (int round = 0; round < 2; ++round) walk_and_compare();
  };
  for (size_t bytes = 16; bytes < 200; bytes += 16) realigned(bytes);
}

TEST_F(StackTest, ADeepStackKeepsItsInnermostFrames) {
  const std::function<void(int)> descend = [&](int depth) {
    depth > 0 ? descend(depth - 1) : static_cast<void>(walk_and_compare());
    asm volatile("");
  };
  descend(200);
  EXPECT_EQ(read().sites.stacks.size(), max_native_frames);
}

TEST_F(StackTest, FramesOfVaryingSizeAndTheCLibrarysAreWalked) {
  static std::function<void()> inside;
  inside = [&] { walk_and_compare(); };
  for (size_t bytes = 16; bytes < 4096; bytes *= 3) {
    auto* values = static_cast<char*>(std::memset(alloca(bytes), 0, bytes));
    std::qsort(values, 2, 1, [](const void*, const void*) {
      inside();
      return 0;
    });
  }
}

}  // namespace
}  // namespace cutrace
