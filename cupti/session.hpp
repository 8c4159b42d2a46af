// The `full` mode's use of CUPTI, from start to end. This header needs none of CUPTI's.
#pragma once

#include <string>

#include "settings/source_settings.hpp"

namespace cutrace {

class Recorder;
class CuptiSession;

struct CuptiStart {
  CuptiSession* session = nullptr;  // lives as long as the process
  std::string problem;              // if there is none: the cause and the fix
};

// Call it once the driver has started, in a TracerScope. `setting` is CUTRACE_CUPTI. `hooked` is
// the recorder that the hooks write to, which for an attached window is another, or none.
//
// If CUPTI fails or leaks, the session ends by itself. A window then closes, and a process goes on
// in `light`.
CuptiStart start_cupti(Recorder& process, Recorder* hooked, const std::string& setting,
                       const ActivitySettings& what);

// Records the reason, and warns of it.
void go_light(Recorder& process, const std::string& reason);

// Ends an attached window, and collects its last records for up to 3 s. CUPTI then lets go of the
// process at the first CUDA call where that is safe.
void close_cupti_window(CuptiSession& session);

// `stays_started`: it records nothing, but cannot safely be ended, so some of its cost stays.
enum class CuptiHold { whole, stays_started, none };
CuptiHold cupti_hold(CuptiSession& session);

// Collects the last records. In a hurry, or while another thread is inside a call, it gives up
// after 0.35 s, since CUPTI's flush waits for a cudaFree. Calls are still recorded afterwards.
void finish_cupti(CuptiSession& session, bool in_a_hurry = false);

// Collects the last records and leaves CUPTI as the program expects to find it. False if the
// session had ended already.
bool hand_over_cupti(CuptiSession& session);

// In a forked child, which must make no CUPTI call.
void forget_cupti_in_child();

}  // namespace cutrace
