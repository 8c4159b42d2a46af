groups += {'record': groups['record'] + files(
  'call_origin.cpp',
  'call_totals.cpp',
  'capture_window.cpp',
  'cause_judge.cpp',
  'communicators.cpp',
  'coverage.cpp',
  'devices.cpp',
  'failures.cpp',
  'graph_lines.cpp',
  'live_cells.cpp',
  'placement.cpp',
  'recorder.cpp',
  'repeats.cpp',
  'site_totals.cpp',
  'thread_recorder.cpp',
  'thread_totals.cpp',
  'threads.cpp',
  'work_names.cpp',
)}

lone_sources += files(
  'call_flow.cpp',
  'effects.cpp',
  'ranges.cpp',
  'usdt.cpp',
  'work_timer.cpp',
)
