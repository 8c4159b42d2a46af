// What is left of a run's events when only the newest are kept or read.
#include "read/timeline_reader.hpp"
#include "tests/unit/recorder_fixture.hpp"

namespace cutrace {
namespace {

// A call at every tick, and a sample at every `pace`th, as a busy thread and the sampler write.
class TwoWriters : public RecorderTest {
 protected:
  using RecorderTest::RecorderTest;

  void run_for(uint64_t ticks, uint64_t pace) {
    for (; ticks > 0; --ticks) {
      record(thread_, Row::of_cudaFree, ++now_, 1);
      if (now_ % pace != 0) continue;
      samples_.write(SampleEvent{.thread = 1, .start_ns = now_, .end_ns = now_ + 1});
    }
  }

  // It must have at least that many calls, and every sample from among them.
  void expect_whole(const Timeline& timeline, uint64_t pace, uint64_t least_calls) const {
    ASSERT_GE(timeline.calls.size(), least_calls) << now_;
    const uint64_t before = timeline.calls.front().start_ns - 1;
    EXPECT_EQ(timeline.calls.size(), now_ - before);
    EXPECT_EQ(std::get<std::vector<OnThread<SampleEvent>>>(timeline.plain_events).size(),
              now_ / pace - before / pace)
        << now_;
  }

  static constexpr uint64_t calls_in_chunk = ChunkBlock::capacity / (8 * CallEvent::least_words);

 private:
  ThreadRecorder& thread_ = process.threads.acquire(1);
  EventWriter samples_{process.ring, process.account};
  uint64_t now_ = 0;
};

class LongRun : public TwoWriters {
 protected:
  LongRun() : TwoWriters(uint64_t{128} << 20) {}
};

TEST_F(LongRun, TheEndHasTheSamplesOfAChunkThatWasBegunLongBefore) {
  constexpr uint64_t pace = 300;  // so a chunk of samples lasts for 240 of calls
  for (int part = 0; part < 3; ++part) {
    run_for(part == 0 ? 220 * calls_in_chunk : 110 * calls_in_chunk, pace);
    FileSource source(path());
    const Timeline end = read_timeline_end(source, read());
    EXPECT_LT(end.share, 0.9);
    expect_whole(end, pace, 190 * calls_in_chunk);
  }
}

TEST_F(LongRun, TheFileHasAtMostAQuarterToSpareHoweverCallsComeInBursts) {
  for (const uint64_t chunks : {7, 1, 9, 0, 3, 20, 1, 60, 2, 200}) {
    run_for(chunks * calls_in_chunk, 300);
    process.writer.prepare_pages();
    const uint64_t used = process.writer.used(), size = std::filesystem::file_size(path());
    EXPECT_LE(size, used + used / 4 + chunk_bytes) << chunks;
    EXPECT_GE(size, used + std::min(chunks * chunk_bytes, used / 10)) << chunks;
  }
}

class WrappedRing : public TwoWriters {
 protected:
  WrappedRing() : TwoWriters(uint64_t{2} << 20) {}
};

TEST_F(WrappedRing, HasNoHoleWheneverTheRunEnds) {
  constexpr uint64_t pace = 17;
  run_for(40 * calls_in_chunk, pace);
  for (int part = 0; part < 60; ++part) {
    run_for(calls_in_chunk + 7, pace);
    FileSource source(path());
    const Capture capture = read();
    ASSERT_GT(capture.header.losses.events_overwritten, 0U);
    expect_whole(read_timeline(source, capture), pace, (process.ring.size() - 5) * calls_in_chunk);
  }
}

}  // namespace
}  // namespace cutrace
