preload_sources += files(
  'attached_window.cpp',
  'environment.cpp',
  'exit_summary.cpp',
  'launchers.cpp',
  'lifecycle.cpp',
)
