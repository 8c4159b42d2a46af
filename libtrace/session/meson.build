lone_sources += files('attach_file.cpp')

preload_sources += files(
  'attach.cpp',
  'environment.cpp',
  'exit_summary.cpp',
  'kept_lines.cpp',
  'launchers.cpp',
  'nccl_choice.cpp',
  'overtime.cpp',
  'session.cpp',
  'sources.cpp',
  'unseen_child.cpp',
)
