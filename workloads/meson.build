workload_objects = {}
foreach name : ['slow_free', 'idle_managed', 'unified_add', 'alloc_churn', 'costly_query',
                'default_stream', 'first_use', 'launch_blocking', 'launch_bound', 'leak',
                'page_faults', 'pageable_copy', 'ping_pong', 'pool_release', 'queue_full',
                'readback_stall', 'thread_contention', 'bottleneck']
  workload_objects += {name: [custom_target(name + '.o', input: name + '.cu', output: name + '.o',
                                            depfile: name + '.d', command: nvcc_compile)]}
endforeach

foreach kernel, arch : {'mix_from_ptx': 'compute_75', 'mix_compiled': get_option('gpu_arch')}
  workload_objects += {'first_use': workload_objects['first_use'] + custom_target(
    kernel + '.o', input: 'first_use_kernel.cu', output: kernel + '.o', depfile: kernel + '.d',
    command: nvcc_for_any + ['-arch=' + arch, '-DKERNEL=' + kernel])}
endforeach

# Each is linked as `name` with the static runtime, which is nvcc's default, and as `name_shared`
# with the shared one.
workloads = []
foreach name, objects : workload_objects
  workloads += executable(name, objects, link_language: 'cpp', dependencies: static_runtime,
                          install: true, install_dir: workload_folder)
  workloads += executable(name + '_shared', objects, link_language: 'cpp',
                          dependencies: shared_runtime, build_rpath: cuda_lib,
                          install_rpath: cuda_lib, install: true, install_dir: workload_folder)
endforeach
