#pragma once

#include <vector>

#include "cupti/api.hpp"
#include "record/gpu_records.hpp"
#include "record/recorder.hpp"

namespace cutrace {

struct DecodedRecords : GpuRecords {
  std::vector<std::pair<uint32_t, StreamKind>> streams;
};

// Adds a record of a kind that it knows to `into`, with its times still on CUPTI's clock.
void decode_record(const CUpti_Activity& record, Recorder& process, DecodedRecords& into);

}  // namespace cutrace
