// A function for each format of `cutrace report`. Each returns whether it had anything to write.
#pragma once

#include "tools/common/capture_file.hpp"
#include "tools/common/inputs.hpp"
#include "tools/common/output.hpp"
#include "tools/verbs.hpp"

namespace cutrace {

bool write_text(Inputs& inputs, const ReportOptions& options, Output& output);
bool write_csv(Inputs& inputs, const ReportOptions& options, Output& output);
bool write_html(Inputs& inputs, const ReportOptions& options, Output& output);

std::vector<std::string> csv_table_names();

}  // namespace cutrace
