log = static_library('log', 'log.cpp', cpp_args: sections + spdlog, kwargs: library_options)

lone_sources += files(
  'bus_errors.cpp',
  'clock.cpp',
  'descriptor.cpp',
  'dynamic_linker.cpp',
  'no_fork.cpp',
  'own_stack.cpp',
  'own_thread.cpp',
  'seccomp.cpp',
  'standard_error.cpp',
)
