// What a reader must know before the figures. The text report and the page both open with it.
#pragma once

#include <string>
#include <vector>

#include "verdict/analysis.hpp"

namespace cutrace {

struct Notice {
  std::string text;
  bool is_warning = false;  // the run went wrong, or the report lacks some of it
};

// How the process ended: "killed or crashed", "failed with status 3", "exited" or "running".
Notice ending_of(const Capture& capture);

// Its ending, mode, window, start-up, open calls and losses, where there is something to say.
std::vector<Notice> notices_of(const Analysis& analysis);

// How to turn an offset into a line. Empty if each site that was looked up has one.
std::string missing_lines_hint(const Analysis& analysis);

// How to get the whole of the names, and the lines of the sites, that these lines lack.
Lines hints_for(const Analysis& analysis, const Lines& printed);

}  // namespace cutrace
