scenario_sources = files('calls.cpp', 'devices.cpp', 'hazards.cpp', 'ledger.cpp', 'lifetime.cpp',
                         'mishaps.cpp', 'patterns.cpp', 'services.cpp', 'waits.cpp',
                         'device_findings.cpp')
quick = ['optimization=0', 'debug=false']
program_options = {'include_directories': includes, 'override_options': quick}
on_doubles = {'dependencies': [cuda_headers, system]} + program_options
chooser = static_library('chooser', 'main.cpp', kwargs: on_doubles)
programs = []

# `double_*` run on the doubles and `gpu_*` on a real GPU, with each runtime and default stream.
foreach stream, flags : {'_ptsz': ['-DCUDA_API_PER_THREAD_DEFAULT_STREAM'], '': []}
  scenarios = static_library('scenarios' + stream, scenario_sources, cpp_args: flags,
                             kwargs: on_doubles + {'override_options': as_one_file + quick})
  double_kernels = static_library('double_kernels' + stream, 'kernels_for_doubles.cpp',
                                  cpp_args: flags, kwargs: on_doubles)
  foreach name, runtime : {'static': double_static_runtime, 'shared': double_runtime}
    programs += executable('double_' + name + stream, link_whole: [chooser, scenarios],
                           link_with: [double_kernels, runtime], kwargs: on_doubles)
  endforeach
  if has_nvcc
    gpu_kernels = custom_target('kernels@0@.o'.format(stream), input: 'kernels.cu',
                                output: 'kernels@0@.o'.format(stream),
                                depfile: 'kernels@0@.d'.format(stream), command: nvcc_compile + flags)
    foreach name, runtime : {'static': static_runtime, 'shared': shared_runtime}
      programs += executable('gpu_' + name + stream, gpu_kernels, link_whole: [chooser, scenarios],
                             dependencies: runtime, build_rpath: cuda_lib)
    endforeach
  endif
endforeach

# Linked by file, so that they get no search path to the doubles and run on either.
driver_link = {'link_args': double_driver.full_path(), 'link_depends': double_driver}
programs += executable('driver_program', 'driver_program.cpp', link_whole: chooser,
                       kwargs: on_doubles + driver_link)
programs += shared_module('autograd_engine', 'autograd_engine.cpp', kwargs: on_doubles + driver_link)
programs += executable('loader', 'loader.cpp', link_whole: chooser, kwargs: on_doubles)
programs += shared_module('shim', 'shim.cpp', kwargs: on_doubles)
programs += shared_module('observer_probe', 'observer_probe.cpp', link_with: core,
                          link_args: '-Wl,--gc-sections', kwargs: on_doubles)

plugin = static_library('plugin', 'plugin.cpp', pic: true, gnu_symbol_visibility: 'hidden',
                        kwargs: on_doubles)
programs += shared_library('double_plugin', link_whole: plugin, link_with: double_runtime,
                               kwargs: on_doubles)
programs += shared_library('double_plugin_12', link_whole: plugin, link_with: double_runtime_12,
                           kwargs: on_doubles)

extras = {}
foreach name : ['cupti_client', 'managed_new']
  extras += {name: static_library(name, name + '.cpp', kwargs: on_doubles)}
  programs += executable('double_' + name, link_whole: [chooser, extras[name]],
                         link_with: [double_kernels, double_runtime, double_cupti],
                         kwargs: on_doubles)
endforeach

# Optimised and with lines, as a program is whose sites someone wants. `_again` is the same library
# with its calls on other lines.
with_lines = {'include_directories': includes, 'cpp_args': '-g'}
site_sources = ['budget.cpp', 'failures.cpp', 'overtime.cpp', 'probed.cpp', 'repeated.cpp',
                'sites.cpp']
site_sources += fs.exists(cuda_include / 'nvtx3/nvToolsExt.h') ? ['ranges.cpp'] : []
sites = static_library('sites', site_sources, dependencies: cuda_headers, kwargs: with_lines)
foreach name, runtime : {'static': double_static_runtime, 'shared': double_runtime}
  programs += executable('double_sites_' + name, link_whole: [chooser, sites],
                         link_with: [double_kernels, runtime], link_args: '-Wl,--build-id',
                         kwargs: on_doubles)
endforeach
foreach name, flags : {'site_plugin': [], 'site_plugin_again': ['-DAGAIN']}
  programs += shared_module(name, 'site_plugin.cpp', cpp_args: ['-g'] + flags,
                            link_args: '-Wl,--build-id=none', dependencies: cuda_headers)
endforeach
programs += shared_module('torch_cpu_like', 'operators.cpp', link_with: [double_kernels, double_runtime],
                          kwargs: on_doubles)

sampled = static_library('sampled', 'destructors.cpp', 'sampled.cpp', 'sandboxed.cpp',
                         dependencies: cuda_headers, kwargs: with_lines)
programs += executable('double_sampled', link_whole: [chooser, sampled],
                       link_with: [double_kernels, double_runtime], kwargs: on_doubles)
# One has the name of a compiler.
foreach name, flags : {'busy_plugin': [], 'nvrtc_double': ['-DAGAIN']}
  programs += shared_module(name, 'busy_plugin.cpp', cpp_args: ['-g'] + flags)
endforeach

programs += shared_module('own_profiler', 'nccl_profiler.cpp', kwargs: program_options)
if has_nccl
  ranks = static_library('one_rank', 'ranks.cpp', dependencies: cuda_headers, kwargs: with_lines)
  programs += executable('double_ranks', link_whole: [chooser, ranks],
                         link_with: [double_kernels, double_nccl, double_runtime], kwargs: on_doubles)
endif

sanitizers = []
foreach sanitizer : meson.is_cross_build() ? [] : ['address', 'thread']
  if cpp.has_link_argument('-fsanitize=' + sanitizer)
    flag = '-fsanitize=' + sanitizer
    instrumented = static_library(sanitizer, 'calls.cpp', cpp_args: flag, kwargs: on_doubles)
    sanitizers += [[sanitizer, flag, instrumented]]
    programs += executable('double_' + sanitizer, link_whole: [chooser, instrumented, sampled],
                           link_with: [double_kernels, double_runtime], link_args: flag,
                           kwargs: on_doubles)
  endif
endforeach

if not has_nvcc
  subdir_done()
endif

foreach name, runtime : {'static': static_runtime, 'shared': shared_runtime}
  programs += executable('gpu_sites_' + name, gpu_kernels, link_whole: [chooser, sites],
                         dependencies: runtime, link_args: '-Wl,--build-id', build_rpath: cuda_lib)
endforeach

programs += executable('gpu_sampled', gpu_kernels, link_whole: [chooser, sampled],
                       dependencies: shared_runtime, build_rpath: cuda_lib)

solver = custom_target('solver.o', input: 'solver.cu', output: 'solver.o', depfile: 'solver.d',
                       command: nvcc_compile)
programs += executable('gpu_solver', solver, dependencies: static_runtime, link_language: 'cpp')

on_gpu = {'dependencies': [cuda_headers, shared_runtime], 'build_rpath': cuda_lib} + program_options
programs += shared_library('gpu_plugin', link_whole: plugin, kwargs: on_gpu)
programs += executable('gpu_managed_new', link_whole: [chooser, extras['managed_new']], kwargs: on_gpu)
foreach sanitizer : sanitizers
  programs += executable('gpu_' + sanitizer[0], gpu_kernels,
                         link_whole: [chooser, sanitizer[2], sampled], link_args: sanitizer[1], kwargs: on_gpu)
endforeach
if fs.exists(cuda_lib / 'libcupti.so')
  programs += executable('gpu_cupti_client', gpu_kernels, link_args: '-lcupti',
                         link_whole: [chooser, extras['cupti_client']], kwargs: on_gpu)
endif
if has_nccl and fs.exists(cuda_lib / 'libnccl.so')
  programs += executable('gpu_ranks', gpu_kernels, link_whole: [chooser, ranks], link_args: '-lnccl',
                         kwargs: on_gpu)
endif
if fs.exists(cuda_lib / 'libcublas.so') and fs.exists(cuda_include / 'cublas_v2.h')
  programs += executable('gpu_cublas', 'cublas_program.cpp', link_whole: chooser,
                         link_args: '-lcublas', kwargs: on_gpu)
endif
