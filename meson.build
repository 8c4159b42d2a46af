project('cutrace', 'cpp', version: '0.1.0', license: 'MIT', meson_version: '>=1.0.0',
        default_options: ['cpp_std=c++20', 'buildtype=debugoptimized', 'warning_level=2'])

cpp = meson.get_compiler('cpp')
fs = import('fs')
if get_option('fuzzer')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-coverage=trace-cmp',
                        language: 'cpp')
endif
add_project_arguments(cpp.get_supported_arguments('-Wshadow', '-Wconversion', '-Wno-psabi'),
                      language: 'cpp')

# The toolkit is found by hand: dependency('cuda') always links the runtime, and the library must
# not. Toolkits keep their files at the top, under targets/, or under extras/CUPTI.
cuda_root = get_option('toolkit')
if cuda_root == ''
  nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: false)
  if not nvcc.found()
    error('no CUDA Toolkit: put nvcc on PATH, set -Dtoolkit=DIR, or let ./run build fetch one')
  endif
  real_nvcc = run_command('readlink', '-f', nvcc.full_path(), check: true).stdout().strip()
  cuda_root = fs.parent(fs.parent(real_nvcc))
else
  nvcc = find_program(cuda_root / 'bin/nvcc', required: false)
endif
cuda_target = build_machine.cpu_family() == 'aarch64' ? 'sbsa-linux' : 'x86_64-linux'
cuda_places = [cuda_root / 'targets' / cuda_target, cuda_root, cuda_root / 'extras/CUPTI']
cuda_folders = {}
foreach file, folders : {'cuda.h': ['include'], 'cupti.h': ['include'],
                         'libcudart_static.a': ['lib64', 'lib', 'lib/x86_64-linux-gnu']}
  foreach place : cuda_places
    foreach folder : folders
      if file not in cuda_folders and fs.exists(place / folder / file)
        cuda_folders += {file: place / folder}
      endif
    endforeach
  endforeach
  if file.endswith('.h') and file not in cuda_folders
    error('no @0@ under @1@: install that part of the CUDA Toolkit'.format(file, cuda_root))
  endif
endforeach
cuda_include = cuda_folders['cuda.h']
cuda_flags = []
foreach folder : [cuda_include, cuda_folders['cupti.h']]
  cuda_flags += folder == '/usr/include' ? [] : ['-isystem' + folder]
endforeach
cuda_headers = declare_dependency(compile_args: cuda_flags)

system = [dependency('threads'), cpp.find_library('dl')]
includes = include_directories('.', 'libtrace')
as_one_file = ['unity=on', 'unity_size=100']

subdir('libtrace')
subdir('cupti')

lib_to_bin = run_command('realpath', '-ms', '--relative-to', get_option('prefix') / get_option('libdir'),
                         get_option('prefix') / get_option('bindir'), check: true).stdout().strip()

install_dirs = {'lib': get_option('libdir'), 'bin': get_option('bindir')}
if get_option('wheel')
  subdir('python')
  install_dirs = {'lib': package / 'lib', 'bin': package / 'bin'}
endif

# It needs only the C library, and exports only what the call table lists. It is never unloaded,
# since the driver and the program keep pointers into it.
libcutrace = shared_library(
  'cutrace', preload_sources, include_directories: includes, gnu_symbol_visibility: 'hidden',
  cpp_args: hot_path + ['-DCUTRACE_LIB_TO_BIN="@0@"'.format(lib_to_bin)],
  link_with: [cupti_sources, cupti_locate, core], dependencies: system, link_depends: exports_map,
  link_args: ['-static-libstdc++', '-static-libgcc', '-Wl,--exclude-libs,ALL', '-Wl,--gc-sections',
              '-Wl,-Bsymbolic', '-Wl,-z,nodelete', '-Wl,-z,now',
              '-Wl,--version-script=' + exports_map.full_path()],
  install: true, install_dir: install_dirs['lib'], install_tag: 'runtime')

subdir('tools')
if has_command
  # Defined here so that it is built beside the library, where it looks for it first.
  # The linker keeps the first copy of each template, so the unoptimised part comes after the rest.
  cutrace = executable('cutrace', link_whole: [command, command_line], dependencies: system,
                       link_with: [cupti_locate, core], install: true,
                       install_dir: install_dirs['bin'], install_tag: 'runtime')
  if meson.can_run_host_binaries()
    foreach kind, place : {'man': ['cutrace.1', get_option('mandir') / 'man1'],
                           'bash': ['cutrace.bash',
                                    get_option('datadir') / 'bash-completion/completions']}
      custom_target(place[0], output: place[0], command: [cutrace, '--generate', kind],
                    capture: true, install: true, install_dir: place[1])
    endforeach
  endif
endif

manual = get_option('datadir') / 'doc/cutrace'
install_data('README.md', 'CHANGELOG.md', 'LICENSE', install_dir: manual)
install_subdir('docs', install_dir: manual)
meson.add_install_script('tools/scripts/refresh_loader.sh')

has_nvcc = get_option('workloads').require(
  nvcc.found() and 'libcudart_static.a' in cuda_folders and not meson.is_cross_build(),
  error_message: 'the workloads need nvcc and the CUDA runtime').allowed()
if has_nvcc
  cuda_lib = cuda_folders['libcudart_static.a']
  nvcc_for_any = [nvcc, '-ccbin', cpp.cmd_array()[-1], '-std=c++17', '-O2', '-lineinfo',
                  '-Wno-deprecated-gpu-targets',
                  '-Xcompiler=-g,-fPIC,-Wall,-Wextra',
                  get_option('werror') ? ['-Werror=all-warnings', '-Xcompiler=-Werror'] : [],
                  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']
  nvcc_compile = nvcc_for_any + ['-arch=' + get_option('gpu_arch')]
  static_runtime = declare_dependency(
    link_args: cuda_lib / 'libcudart_static.a', dependencies: [system, cpp.find_library('rt')])
  shared_runtime = declare_dependency(link_args: ['-L' + cuda_lib, '-lcudart'], dependencies: system)
  workload_folder = get_option('libexecdir') / 'cutrace'
  subdir('workloads')
endif

alias_target('product', libcutrace, has_command ? [cutrace] : [], has_nvcc ? workloads : [])

if has_command and get_option('tests').allowed() and not get_option('fuzzer')
  subdir('bench')
endif

if get_option('tests').allowed()
  subdir('tests')
endif

summary({'CUDA Toolkit': cuda_root, 'command': has_command, 'workloads': has_nvcc}, bool_yn: true)
