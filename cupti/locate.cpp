#include "cupti/locate.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <vector>

#include "support/dynamic_linker.hpp"

namespace cutrace {
namespace {

#if defined(__aarch64__)
constexpr const char* target_folders[] = {"/targets/sbsa-linux/lib", "/targets/aarch64-linux/lib"};
constexpr const char* system_folder = "/usr/lib/aarch64-linux-gnu";
#else
constexpr const char* target_folders[] = {"/targets/x86_64-linux/lib"};
constexpr const char* system_folder = "/usr/lib/x86_64-linux-gnu";
#endif

bool is_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> split_path(const std::string& list) {
  std::vector<std::string> parts;
  for (size_t begin = 0; begin < list.size();) {
    const size_t end = std::min(list.find(':', begin), list.size());
    if (end > begin) parts.push_back(list.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::vector<std::string> search_folders() {
  std::vector<std::string> folders;
  if (const std::string runtime = loaded_module_named("libcudart"); !runtime.empty()) {
    const std::string beside = runtime.substr(0, runtime.rfind('/'));
    // As in a toolkit or conda, in Python wheels for CUDA 12, and in older toolkits.
    folders = {beside, beside + "/../../cuda_cupti/lib", beside + "/../extras/CUPTI/lib64"};
  }
  // cutrace's own wheel lies beside NVIDIA's, which PyTorch or JAX may load only later.
  char own[PATH_MAX];
  const std::string module = own_module().path;
  if (realpath(module.empty() ? "/proc/self/exe" : module.c_str(), own) != nullptr) {
    const std::string wheels = std::string(own, file_name(own).data() - own) + "../../nvidia/";
    folders.insert(folders.end(), {wheels + "cu13/lib", wheels + "cuda_cupti/lib"});
  }
  for (std::string& folder : split_path(variable("LD_LIBRARY_PATH"))) {
    folders.push_back(std::move(folder));
  }
  for (const std::string& root :
       {variable("CUDA_HOME"), variable("CUDA_PATH"), variable("CONDA_PREFIX"),
        std::string("/usr/local/cuda"), std::string("/opt/cuda"), std::string(CUTRACE_TOOLKIT)}) {
    if (root.empty()) continue;
    for (const char* folder : {"/lib64", "/lib", "/extras/CUPTI/lib64"}) {
      folders.push_back(root + folder);
    }
    for (const char* folder : target_folders) folders.push_back(root + folder);
  }
  folders.insert(folders.end(), {system_folder, "/usr/lib64", "/usr/local/lib"});
  return folders;
}

}  // namespace

CuptiLocation locate_cupti(const std::string& setting, int driver_version) {
  const int driver_major = driver_version / 1000;
  if (driver_major < oldest_cupti_major) {
    return {"", "the driver is for CUDA " + std::to_string(driver_major) +
                    ", and GPU records need 12 or later; upgrade the driver"};
  }
  if (std::string loaded = loaded_module_named("libcupti"); !loaded.empty()) return {loaded, ""};
  if (!setting.empty()) return {setting, ""};

  const int newest = std::min(driver_major, newest_cupti_major);
  for (const std::string& folder : search_folders()) {
    for (int major = newest; major >= oldest_cupti_major; --major) {
      const std::string path = folder + "/libcupti.so." + std::to_string(major);
      if (is_file(path)) return {path, ""};
    }
  }
  return {"", "found no libcupti.so." + std::to_string(newest) +
                  "; install the CUDA Toolkit's CUPTI, or set CUTRACE_CUPTI to the library's path"};
}

}  // namespace cutrace
