// The pieces of text that the exit summary and the report share.
#pragma once

#include <span>

#include "verdict/analysis.hpp"

namespace cutrace {

std::string_view mode_name(Mode mode);
std::string_view state_name(ProcessState state);
std::string_view work_kind_name(WorkKind kind);
std::string_view memory_kind_name(MemoryKind kind);
std::string_view range_style_name(RangeStyle style);

// "cutrace: app (pid 1), NVIDIA H100, full, 0 records dropped"
Lines title_lines(const Analysis& analysis);

// The function's name, shortened. Empty for a lambda, whose name says nothing.
std::string function_label(const Location& location);

// "at app.cu:65 in main, NVTX range 'step'; launched at app.cu:64", or empty.
std::string where_sentence(const Analysis& analysis, const Finding& finding);

// "hidden-wait" or "hidden-wait (likely)".
std::string finding_label(const Finding& finding);

Lines finding_lines(const Analysis& analysis, const Finding& finding);

// The findings that say why the run ended. Empty if there are none.
Lines all_failure_lines(const Analysis& analysis);

// Empty where a finding says what to fix, or where there is no budget.
Lines health_lines(const Analysis& analysis);

// Empty unless the capture was limited to a part of the run.
std::string window_sentence(const Analysis& analysis);

// The verdict on live allocations of one kind, unless a finding gives it already.
Lines count_verdict_lines(const Analysis& analysis, MemoryKind kind);

// Rows double in width; where that needs more than `max_rows`, they widen faster.
Lines histogram_lines(const Operation& operation, const Style& style, size_t max_rows);

// Empty if the run had no start-up.
std::string startup_sentence(const Analysis& analysis);

// "cudaFree: 2 cudaErrorInvalidValue; ...", or empty.
std::string error_sentence(const Analysis& analysis);

}  // namespace cutrace
