cli11 = dependency('CLI11', required: get_option('command'), include_type: 'system')
json = dependency('nlohmann_json', required: get_option('command'), include_type: 'system')
has_command = cli11.found() and json.found()
if not has_command
  subdir_done()
endif

# Relative, so that an installed tree can be moved.
bin_to_lib = run_command('realpath', '-ms', '--relative-to', get_option('prefix') / get_option('bindir'),
                         get_option('prefix') / get_option('libdir'), check: true).stdout().strip()

libdw = dependency('libdw', required: get_option('libdw'), include_type: 'system')
symbols = libdw.found() ? ['dwarf_symbols.cpp', 'elf_file.cpp'] : ['no_symbols.cpp']
libelf = libdw.found() ? dependency('libelf', include_type: 'system') : []

command_main = files('main.cpp')
command = static_library(
  'command', 'doctor.cpp', 'driver_check.cpp', 'files.cpp', 'launch.cpp', 'report.cpp',
  'report_json.cpp', 'report_text.cpp', 'run.cpp', 'site_json.cpp', 'site_tables.cpp', symbols,
  cpp_args: '-DCUTRACE_BIN_TO_LIB="@0@"'.format(bin_to_lib), include_directories: includes,
  dependencies: [json, cuda_headers, libdw, libelf])
