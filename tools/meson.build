cli11 = dependency('CLI11', required: get_option('command'), include_type: 'system')
json = dependency('nlohmann_json', required: get_option('command'), include_type: 'system')
zlib = dependency('zlib', required: get_option('command'), include_type: 'system')
utf8proc = dependency('libutf8proc', required: get_option('command'), include_type: 'system')
has_command = cli11.found() and json.found() and zlib.found() and utf8proc.found()
if not has_command
  subdir_done()
endif

install_data('grafana/cutrace.json', install_dir: get_option('datadir') / 'cutrace/grafana')
install_subdir('bpftrace', install_dir: get_option('datadir') / 'cutrace')

# Relative, so that an installed tree can be moved.
bin_to_lib = run_command('realpath', '-ms', '--relative-to', get_option('prefix') / get_option('bindir'),
                         get_option('prefix') / get_option('libdir'), check: true).stdout().strip()

libdw = dependency('libdw', required: get_option('libdw'), include_type: 'system')
libelf = libdw.found() ? dependency('libelf', include_type: 'system') : []
symbols = (libdw.found() ? ['common/dwarf_symbols.cpp', 'common/elf_file.cpp',
                            'common/operator_names.cpp']
                         : ['common/no_symbols.cpp'])
sqlite = dependency('sqlite3', required: get_option('sqlite'), include_type: 'system')
http = dependency('libmicrohttpd', required: get_option('http'), include_type: 'system')

embedded = custom_target(
  'embedded.cpp', output: 'embedded.cpp', capture: true,
  command: [find_program('scripts/embed.sh'), '@INPUT@'],
  input: ['cli/completion.bash', 'cli/cutrace.1.in', 'export/nsys_schema.sql', 'live/inject.gdb',
          'page/address.js', 'page/card.js', 'page/source.js',
          'page/charts.js', 'page/findings.js', 'page/job.js', 'page/names.js',
          'page/budget.js', 'page/flame.js', 'page/places.js', 'page/steps.js',
          'page/d3-flame-graph/d3-flame-graph.LICENSE', 'page/d3-flame-graph/d3-flame-graph.min.js',
          'page/spans.js', 'page/tables.js',
          'page/page.css', 'page/page.html', 'page/page.js', 'page/timeline.js', 'page/widgets.js',
          'page/uplot/LICENSE', 'page/uplot/uPlot.iife.min.js', 'page/uplot/uPlot.min.css'])

# Each group is compiled as one file, as the library's are.
groups = {
  'reports': [
    'page/budget_data.cpp', 'page/places.cpp', 'page/timeline_events.cpp',
    'compare/diff.cpp', 'page/evidence_data.cpp', 'page/latency_data.cpp', 'page/report_html.cpp',
    'page/source_data.cpp', 'page/timeline_data.cpp',
    'report/job_findings.cpp', 'report/job_report.cpp', 'report/jobs_text.cpp', 'report/notices.cpp',
    'report/report.cpp', 'report/report_csv.cpp', 'report/report_json.cpp', 'report/report_text.cpp'],
  'report_tables': [
    'tables/budget.cpp', 'tables/busy_sums.cpp', 'tables/collectives.cpp', 'tables/failures.cpp',
    'tables/tensors.cpp',
    'tables/allocations.cpp', 'tables/calls.cpp', 'tables/card.cpp', 'tables/counters.cpp', 'tables/devices.cpp',
    'tables/draw.cpp', 'tables/findings.cpp', 'tables/gpu_work.cpp', 'tables/launches.cpp',
    'tables/kernel_lines.cpp', 'tables/live_count.cpp', 'tables/memory.cpp', 'tables/paging.cpp', 'tables/ranges.cpp',
    'tables/spans.cpp', 'tables/time.cpp', 'tables/unfinished.cpp'],
  'exports': [
    'narrow/choose.cpp', 'narrow/narrow.cpp', 'narrow/recount_calls.cpp',
    'common/job.cpp', 'compare/changes.cpp', 'compare/check.cpp', 'compare/names.cpp',
    'compare/budget_changes.cpp', 'compare/spending.cpp', 'compare/step_limit.cpp',
    'compare/reading.cpp', 'compare/rule.cpp', 'compare/side.cpp',
    'export/accel_sim.cpp', 'export/export.cpp', 'export/nvtx_projection.cpp',
    'export/folded.cpp', 'export/perfetto.cpp', 'export/pprof.cpp', 'export/prometheus.cpp',
    'export/stack_profile.cpp',
    sqlite.found() ? 'export/sqlite.cpp' : 'export/no_sqlite.cpp'],
  'ranks': [
    'ranks/between_ranks.cpp', 'ranks/collective_hang.cpp', 'ranks/late_rank.cpp', 'ranks/peer.cpp'],
  'live': [
    'live/attach.cpp', 'live/debugger.cpp', 'live/processes.cpp', 'live/screen.cpp', 'live/top.cpp',
    'live/top_view.cpp', 'live/served_processes.cpp',
    http.found() ? 'live/serve.cpp' : 'live/no_serve.cpp'],
  'system': [
    'common/capture_file.cpp', 'common/folders.cpp', 'common/inputs.cpp', 'common/output.cpp',
    'common/kernel_lines.cpp', 'common/tracks.cpp',
    'common/roster.cpp', 'common/terminal.cpp', 'counters.cpp', 'doctor.cpp', 'driver_check.cpp',
    'launch.cpp', 'look_up.cpp', 'run.cpp', 'torch_check.cpp', symbols],
}
command_options = {
  'include_directories': includes,
  'cpp_args': ['-DCUTRACE_BIN_TO_LIB="@0@"'.format(bin_to_lib),
               '-DCUTRACE_VERSION="@0@"'.format(meson.project_version())],
  'dependencies': [cli11, json, zlib, utf8proc, cuda_headers, libdw, libelf, sqlite, http, system]}
parts = []
foreach name, sources : groups
  parts += static_library(name, sources, override_options: as_one_file, kwargs: command_options)
endforeach
command = static_library('command', embedded, link_whole: parts, kwargs: command_options)

# Nothing in it takes time to run, and CLI11 takes long to optimise.
command_line = static_library('cli', 'cli/arguments.cpp', 'cli/main.cpp', 'cli/manual.cpp',
                              override_options: as_one_file + 'optimization=0',
                              kwargs: command_options)
