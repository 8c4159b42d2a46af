// Any bytes, through the reader, the analysis and every report. For libFuzzer.
#include <algorithm>
#include <cstring>
#include <random>

#include "read/reader.hpp"
#include "read/timeline_reader.hpp"
#include "summary/summary.hpp"
#include "tools/export/metrics.hpp"
#include "tools/narrow/narrow.hpp"
#include "tools/page/page_data.hpp"
#include "tools/report/report_json.hpp"
#include "tools/report/report_text.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cutrace;
  std::vector<uint64_t> aligned(size / 8 + 1);
  std::memcpy(aligned.data(), data, size);
  MemorySource source(std::as_bytes(std::span(aligned)).first(size));
  try {
    Capture capture = read_capture(source);
    const Timeline timeline = read_timeline(source, capture);
    const Analysis analysis(capture, {}, {nullptr, &timeline});
    const std::string summary = summary_text(capture, &timeline, {});
    if (static_cast<size_t>(std::count(summary.begin(), summary.end(), '\n')) > summary_height)
      std::abort();
    Job job(true);
    job.add(analysis);
    Metrics metrics;
    metrics.add(capture);
    const EventWaits waits(timeline);
    std::vector<std::optional<OwnEvent>> events;
    for (const Finding& finding : analysis.findings) {
      events.push_back(own_event(analysis, waits, finding.evidence));
      evidence_json(analysis, waits, finding, events.back());
    }
    Places places(analysis.locator, 1000);
    budget_page_json(analysis, places, 100);
    for (const std::string& text :
         {summary, json_text(process_json(analysis)), json_text(job_json(job)),
          job_text(job, {}, true), metrics.text(), json_text(latency_json(analysis, waits)),
          json_text(timeline_json(analysis, {timeline, waits, TimeSpan{}}, places, events, 1000)),
          report_text(analysis, {}, {}), report_text(analysis, report_table_names(), {"all"})}) {
      if (text.find('\x1b') != std::string::npos) std::abort();
    }
    const std::vector<RangeRow> ranges = ranked_ranges(capture);
    const std::string range(ranges.empty() ? "" : ranges.front().name);
    const RunPart part = part_of(capture, timeline, {capture.header.start_ns + size}, range);
    const Narrowed narrowed(capture, part, timeline, nullptr);
    report_text({capture, {}, narrowed.extras()}, {}, {});
  } catch (const CaptureError&) {
    return 0;
  }
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Most of a capture is empty histogram or events. So most mutations go to the header or to the
// start of a block, and keep the offsets that blocks refer to each other by.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using namespace cutrace;
  constexpr size_t window = 128;
  std::minstd_rand random(seed);
  if (size < header_bytes || random() % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::vector<size_t> starts{0, window, 2 * window};
  for (size_t offset = header_bytes; offset + window <= size;) {
    BlockHeader block{};
    std::memcpy(&block, data + offset, sizeof block);
    starts.push_back(offset);
    if (block.size < block_alignment) break;
    offset += block.size;
  }
  uint8_t* start = data + starts[random() % starts.size()];
  if (random() % 2 == 0) {
    constexpr uint64_t extremes[] = {0, 1, UINT32_MAX, INT64_MAX, UINT64_MAX};
    std::memcpy(start + 8 * (random() % 16), &extremes[random() % std::size(extremes)], 8);
  } else {
    LLVMFuzzerMutate(start + 4 * (random() % 30), 8, 8);
  }
  return size;
}
