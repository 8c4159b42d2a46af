groups += {'record': groups.get('record', []) + files(
  'call_sites.cpp',
  'capture_window.cpp',
  'cause_judge.cpp',
  'live_cells.cpp',
  'recorder.cpp',
  'thread_recorder.cpp',
  'work_names.cpp',
)}

# These need CUDA's own types, or the preloaded library around them.
lone_sources += files(
  'call_flow.cpp',
  'effects.cpp',
  'ranges.cpp',
)
