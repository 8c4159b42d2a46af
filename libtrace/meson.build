# Headers only: spdlog's own flags would link its shared library.
# g++ 13 warns falsely inside fmt 9.
spdlog = ['-DFMT_HEADER_ONLY'] + cpp.get_supported_arguments('-Wno-array-bounds',
                                                             '-Wno-stringop-overflow')
foreach name : ['spdlog', 'fmt']
  found = dependency(name, method: 'pkg-config', native: true)
  folder = found.get_variable('includedir', default_value: '/usr/include')
  spdlog += folder == '/usr/include' ? '-idirafter' + folder : '-isystem' + folder
  if fs.exists(folder / 'spdlog/fmt/bundled/format.h')
    break
  endif
  spdlog += name == 'fmt' ? ['-DSPDLOG_FMT_EXTERNAL'] : []
endforeach

library_options = {'include_directories': includes, 'gnu_symbol_visibility': 'hidden', 'pic': true}
sections = ['-ffunction-sections', '-fdata-sections']
# g++ clears a small struct with `rep stos`, which takes as long as reading the clock.
hot_path = ['-fno-plt'] + cpp.get_supported_arguments(
  '-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign')

# Each folder lists its own sources, in one of three places. A group is compiled as one file, which
# is three times as fast, and lets its parts be inlined into each other. So local names must differ
# within a group.
groups = {}
# These are compiled one by one: CUDA's headers rename symbols, so not every file can follow them.
lone_sources = []
# What only the preloaded library may hold: its exports, and its life in the process.
preload_sources = []

foreach folder : ['support', 'text', 'format', 'model', 'read', 'calls', 'settings', 'stacks',
                  'memory', 'probe', 'record', 'waits', 'budget', 'estimate', 'collect', 'hooks', 'sampler', 'card', 'analysis',
                  'findings', 'verdict', 'summary', 'session', 'preload']
  subdir(folder)
endforeach

parts = [log]
foreach name, sources : groups
  parts += static_library(name, sources, cpp_args: sections + hot_path, kwargs: library_options,
                          dependencies: cuda_headers, override_options: as_one_file)
endforeach
core = static_library('core', lone_sources, cpp_args: sections + hot_path, link_whole: parts,
                      dependencies: cuda_headers, kwargs: library_options)
