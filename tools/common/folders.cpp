#include "tools/common/folders.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "text/text.hpp"

namespace cutrace {
namespace {

namespace fs = std::filesystem;

bool has_capture_name(const std::string& path) {
  return path.ends_with(".cutrace") || path.ends_with(".cutrace.gz");
}

// `gzip --keep` leaves both forms of one capture.
void drop_packed_copies(std::vector<std::string>& files) {
  const std::set<std::string> all(files.begin(), files.end());
  std::erase_if(files, [&](const std::string& file) {
    return file.ends_with(".gz") && all.contains(file.substr(0, file.size() - 3));
  });
}

}  // namespace

FolderSearch search_folder(const std::string& folder, Effort effort) {
  const size_t max_entries = effort == Effort::brief ? 10'000 : 500'000;
  std::error_code error;
  std::set<fs::path> searched;
  for (fs::path above = fs::canonical(folder, error); searched.insert(above).second;) {
    above = above.parent_path();
  }

  FolderSearch found;
  size_t entries = 0;  // below the folder itself, which is always read whole
  std::deque<fs::path> waiting{folder};
  for (bool is_top = true; !waiting.empty() && entries <= max_entries; is_top = false) {
    const fs::path next = std::move(waiting.front());
    waiting.pop_front();
    entries += is_top ? 0 : 1;
    if (const fs::path real = fs::canonical(next, error);
        !is_top && !error && !searched.insert(real).second) {
      continue;
    }
    fs::directory_iterator entry(next, error);
    for (; !error && entry != fs::end(entry) && entries <= max_entries; entry.increment(error)) {
      entries += is_top ? 0 : 1;
      const fs::path path = entry->path().lexically_normal();
      if (std::error_code broken_link; !entry->is_directory(broken_link)) {
        if (has_capture_name(path)) found.files.push_back(path);
      } else if (effort == Effort::thorough || !path.filename().string().starts_with('.')) {
        waiting.push_back(path);
      }
    }
    if (error && is_top) found.error = error.message();
    if (error && !is_top) {
      found.unsearched.push_back(next.string() + " was not searched: " + error.message());
    }
  }
  if (entries > max_entries) {
    found.unsearched.push_back("the search of " + folder + " stopped after " +
                               format_count(max_entries) +
                               " files in subfolders; name the folder that has the captures");
  }
  drop_packed_copies(found.files);
  std::sort(found.files.begin(), found.files.end());
  return found;
}

}  // namespace cutrace
