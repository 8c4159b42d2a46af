# Built by `./run bench`, and with the tests so that they keep compiling. Never installed.
benchmarks = [shared_module('bare_hook', 'bare_hook.cpp', include_directories: includes,
                            dependencies: system, override_options: ['optimization=2'])]

if has_nvcc and fs.exists(cuda_lib / 'libcupti.so')
  benchmarks += shared_module('bare_cupti', 'bare_cupti.cpp', dependencies: cuda_headers,
                              link_args: ['-L' + cuda_lib, '-lcupti'], build_rpath: cuda_lib)
  benchmarks += executable('cases', link_language: 'cpp', dependencies: static_runtime,
                           sources: custom_target('cases.o', input: 'cases.cu', output: 'cases.o',
                                                  depfile: 'cases.d', command: nvcc_compile))
endif

if has_nvcc
  subdir('findings')
endif

google_benchmark = dependency('benchmark', required: false, include_type: 'system')
if google_benchmark.found()
  benchmarks += executable('recorder_bench', 'recorder_bench.cpp', 'report_bench.cpp',
                           'made_up_runs.cpp', include_directories: includes,
                           cpp_args: hot_path, link_with: core,
                           dependencies: [google_benchmark, system])
endif

alias_target('benchmarks', benchmarks)
