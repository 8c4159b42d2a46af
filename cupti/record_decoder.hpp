#pragma once

#include <vector>

#include "collect/gpu_records.hpp"
#include "cupti/api.hpp"
#include "record/recorder.hpp"

namespace cutrace {

// From CUDA 13.2. Before that, a green context has an ordinary context's record.
inline constexpr uint32_t first_version_with_green_kind = 130200, green_context_kind = 59;

struct DecodedRecords : GpuRecords {
  std::vector<std::pair<uint32_t, StreamKind>> streams;
};

// Adds a record of a kind that it knows to `into`, with its times still on CUPTI's clock.
void decode_record(const CUpti_Activity& record, uint32_t cupti_version, Recorder& process,
                   const Account& account, DecodedRecords& into);

}  // namespace cutrace
