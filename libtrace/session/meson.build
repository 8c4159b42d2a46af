preload_sources += files(
  'attach.cpp',
  'attach_file.cpp',
  'environment.cpp',
  'exit_summary.cpp',
  'launchers.cpp',
  'session.cpp',
  'sources.cpp',
)
