# Each workload is compiled once, then linked as `name` with the static runtime, which is nvcc's
# default, and as `name_shared` with the shared one.
workloads = []
foreach name : ['slow_free', 'idle_managed', 'unified_add']
  object = custom_target(name + '.o', input: name + '.cu', output: name + '.o',
                         depfile: name + '.d', command: nvcc_compile)
  workloads += executable(name, object, link_language: 'cpp', dependencies: static_runtime,
                          install: true, install_dir: workload_folder)
  workloads += executable(name + '_shared', object, link_language: 'cpp',
                          dependencies: shared_runtime, build_rpath: cuda_lib,
                          install_rpath: cuda_lib, install: true, install_dir: workload_folder)
endforeach
