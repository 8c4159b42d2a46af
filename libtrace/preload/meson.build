exports_map = custom_target(
  'exports.map', input: 'exports.map.in', output: 'exports.map', depend_files: ['../calls/calls.def', '../support/torch_symbols.hpp'],
  command: [cpp.cmd_array(), '-E', '-P', '-x', 'c++', '-I', meson.current_source_dir() / '..',
            '@INPUT@', '-o', '@OUTPUT@'])

preload_sources += files(
  'dlclose.cpp',
  'dlsym.cpp',
  'entries.cpp',
  'exits.cpp',
  'exports.cpp',
  'for_python.cpp',
  'prctl.cpp',
  'signals.cpp',
  'torch.cpp',
)
