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

error_tables = []
foreach api, header : {'runtime': 'driver_types.h', 'driver': 'cuda.h'}
  error_tables += custom_target(
    api + '_errors.inc', input: cuda_include / header, output: api + '_errors.inc', capture: true,
    command: [find_program('record/list_error_names.sh'), '@INPUT@'])
endforeach

exports_map = custom_target(
  'exports.map', input: 'interpose/exports.map.in', output: 'exports.map',
  depend_files: 'record/calls.def',
  command: [cpp.cmd_array(), '-E', '-P', '-x', 'c++', '-I', meson.current_source_dir(), '@INPUT@',
            '-o', '@OUTPUT@'])

library_options = {'include_directories': includes, 'gnu_symbol_visibility': 'hidden', 'pic': true}
sections = ['-ffunction-sections', '-fdata-sections']

log = static_library('log', 'support/log.cpp', cpp_args: sections + spdlog, kwargs: library_options)

core = static_library(
  'core', error_tables,
  'analysis/analysis.cpp', 'analysis/count_effect.cpp', 'analysis/hidden_wait.cpp',
  'analysis/live_table.cpp', 'analysis/managed_count.cpp', 'analysis/operations.cpp',
  'analysis/sections.cpp', 'analysis/summary.cpp', 'analysis/text.cpp',
  'analysis/wait_attribution.cpp',
  'capture/block_walk.cpp', 'capture/capture.cpp', 'capture/event_ring.cpp',
  'capture/mapped_file.cpp', 'capture/reader.cpp', 'capture/source.cpp', 'capture/writer.cpp',
  'preload/settings.cpp',
  'record/call_flow.cpp', 'record/call_table.cpp', 'record/driver_queries.cpp',
  'record/effects.cpp', 'record/error_names.cpp', 'record/ledger.cpp', 'record/live_cells.cpp',
  'record/recorder.cpp', 'record/thread_recorder.cpp', 'record/wait_tracker.cpp',
  'record/work_names.cpp',
  'support/dynamic_linker.cpp', 'support/standard_error.cpp',
  cpp_args: sections, objects: log.extract_all_objects(recursive: false),
  dependencies: cuda_headers, kwargs: library_options)

# What only the preloaded library may hold: its exports and its life in the process.
preload_sources = files(
  'interpose/binding.cpp', 'interpose/dlsym.cpp', 'interpose/exports.cpp', 'interpose/forward.cpp',
  'interpose/hook_pool.cpp',
  'preload/environment.cpp', 'preload/exit_summary.cpp', 'preload/lifecycle.cpp')
