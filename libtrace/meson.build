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
# g++ clears a small struct with `rep stos`, which takes as long as reading the clock.
hot_path = ['-fno-plt'] + cpp.get_supported_arguments(
  '-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign')

log = static_library('log', 'support/log.cpp', cpp_args: sections + spdlog, kwargs: library_options)

# Each group is compiled as one file, which is three times as fast, and lets the recorder's parts be
# inlined into each other. So local names must differ within a group.
groups = {
  'analysis': [
    'analysis/abridge.cpp', 'analysis/evidence.cpp', 'analysis/live_memory.cpp',
    'analysis/short_names.cpp',
    'analysis/allocations.cpp', 'analysis/analysis.cpp', 'analysis/count_effect.cpp',
    'analysis/event_waits.cpp', 'analysis/launches.cpp', 'analysis/live_table.cpp',
    'analysis/locator.cpp', 'analysis/occupancy.cpp', 'analysis/operations.cpp',
    'analysis/sections.cpp', 'analysis/site_groups.cpp', 'analysis/summary.cpp',
    'analysis/text.cpp', 'analysis/time_split.cpp', 'analysis/unfinished.cpp',
    'analysis/wait_attribution.cpp'],
  'findings': [
    'analysis/findings/alloc_churn.cpp', 'analysis/findings/costly_query.cpp',
    'analysis/findings/default_stream.cpp', 'analysis/findings/first_use.cpp',
    'analysis/findings/hidden_wait.cpp', 'analysis/findings/launch_blocking.cpp',
    'analysis/findings/launch_bound.cpp', 'analysis/findings/leak.cpp',
    'analysis/findings/managed_count.cpp', 'analysis/findings/page_faults.cpp',
    'analysis/findings/pageable_copy.cpp', 'analysis/findings/ping_pong.cpp',
    'analysis/findings/pool_release.cpp', 'analysis/findings/queue_full.cpp',
    'analysis/findings/readback_stall.cpp', 'analysis/findings/thread_contention.cpp',
    'analysis/findings/underfilled_gpu.cpp'],
  'capture': [
    'capture/block_walk.cpp', 'capture/capture.cpp', 'capture/disk_file.cpp',
    'capture/event_ring.cpp',
    'capture/mapped_file.cpp', 'capture/reader.cpp', 'capture/site_reader.cpp',
    'capture/source.cpp', 'capture/timeline.cpp', 'capture/writer.cpp'],
  'record': [
    'record/allocation_log.cpp', 'record/call_sites.cpp', 'record/capture_window.cpp',
    'record/cause_judge.cpp', 'record/ledger.cpp', 'record/live_cells.cpp',
    'record/paging_tracker.cpp', 'record/recorder.cpp', 'record/thread_recorder.cpp',
    'record/wait_tracker.cpp', 'record/work_names.cpp', 'stacks/python_frames.cpp',
    'stacks/stack_table.cpp', 'stacks/stack_walker.cpp', 'stacks/unwind_rule.cpp'],
}
parts = [log]
foreach name, sources : groups
  parts += static_library(name, sources, cpp_args: sections + hot_path, kwargs: library_options,
                          dependencies: cuda_headers, override_options: as_one_file)
endforeach

# These need CUDA's own types, or the preloaded library around them.
core = static_library(
  'core', error_tables,
  'preload/output_folder.cpp', 'preload/settings.cpp', 'record/call_flow.cpp',
  'record/call_table.cpp',
  'record/driver_queries.cpp', 'record/effects.cpp', 'record/error_names.cpp',
  'record/ranges.cpp', 'support/clock.cpp', 'support/dynamic_linker.cpp',
  'support/bus_errors.cpp', 'support/no_fork.cpp', 'support/own_stack.cpp',
  'support/standard_error.cpp',
  cpp_args: sections + hot_path, link_whole: parts, dependencies: cuda_headers,
  kwargs: library_options)

# What only the preloaded library may hold: its exports and its life in the process.
preload_sources = files(
  'interpose/binding.cpp', 'interpose/dlclose.cpp', 'interpose/dlsym.cpp', 'interpose/exits.cpp',
  'interpose/exports.cpp', 'interpose/forward.cpp', 'interpose/hook_pool.cpp', 'interpose/nvtx.cpp',
  'interpose/signals.cpp',
  'preload/attached_window.cpp', 'preload/environment.cpp', 'preload/exit_summary.cpp',
  'preload/launchers.cpp',
  'preload/lifecycle.cpp')
