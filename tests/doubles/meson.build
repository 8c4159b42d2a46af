# Stand-ins for the driver, the runtime and CUPTI, under the real ones' file names. Never installed.
double_options = {'include_directories': includes, 'dependencies': [cuda_headers, system],
                  'override_options': ['optimization=1', 'debug=false']}

double_driver = shared_library('cuda', 'driver_contexts.cpp', 'driver_core.cpp', 'driver_events.cpp',
                               'driver_memory.cpp', 'driver_work.cpp', soversion: '1',
                               link_args: '-Wl,-Bsymbolic', kwargs: double_options)

callback_tables = []
foreach api : ['runtime', 'driver']
  callback_tables += custom_target(
    api + '_callbacks.inc', input: cuda_folders['cupti.h'] / 'cupti_@0@_cbid.h'.format(api),
    output: api + '_callbacks.inc', capture: true,
    command: [find_program('list_callbacks.sh'), '@INPUT@'])
endforeach
double_cupti = shared_library('cupti', 'cupti.cpp', 'pc_sampling.cpp', 'range_profiler.cpp', callback_tables,
                              soversion: '13', link_with: double_driver, kwargs: double_options)

double_static_runtime = static_library('cudart_static', 'runtime.cpp', pic: true,
                                       kwargs: double_options)
# Symbols are versioned by the soname, as the real runtime's are.
double_runtime = shared_library('cudart', link_whole: double_static_runtime, soversion: '13',
                                link_args: '-Wl,--default-symver', kwargs: double_options)
subdir('cuda12')
subdir('nvml')

double_clock = shared_module('virtual_clock', 'clock.cpp', 'schedule.cpp', kwargs: double_options)

doubles = [double_clock, double_driver, double_cupti, double_runtime, double_runtime_12, double_nvml]

foreach suffix, flags : {'': [], '_old': ['-DOLD_TORCH']}
  c10 = shared_library('c10' + suffix, 'c10.cpp', cpp_args: flags, kwargs: double_options)
  doubles += shared_library('c10_cuda' + suffix, 'c10_cuda.cpp', cpp_args: flags,
                            link_with: [c10, double_runtime], kwargs: double_options)
endforeach

has_nccl = fs.exists(cuda_include / 'nccl.h')
if has_nccl
  double_nccl = shared_library('nccl', 'nccl.cpp', soversion: '2', link_with: double_runtime,
                               kwargs: double_options)
endif
