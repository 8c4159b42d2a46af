// Finds the captures in a folder and its subfolders.
#pragma once

#include <string>
#include <vector>

namespace cutrace {

struct FolderSearch {
  std::vector<std::string> files;       // sorted
  std::vector<std::string> unsearched;  // each part that was left out, with the reason
  std::string error;                    // why the folder itself could not be read
};

// A folder that the user did not name may be a home folder, so its search is brief.
enum class Effort { brief, thorough };

// The nearest subfolders come first, until the effort is spent. Links are followed, but never to a
// folder that has been searched, or that holds the one given.
FolderSearch search_folder(const std::string& folder, Effort effort);

}  // namespace cutrace
