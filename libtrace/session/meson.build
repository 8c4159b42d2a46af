lone_sources += files('attach_file.cpp')

preload_sources += files(
  'attach.cpp',
  'environment.cpp',
  'exit_summary.cpp',
  'launchers.cpp',
  'session.cpp',
  'sources.cpp',
)
