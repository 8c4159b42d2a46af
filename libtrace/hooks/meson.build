preload_sources += files(
  'binding.cpp',
  'forward.cpp',
  'hook_pool.cpp',
  'hooks.cpp',
  'nccl.cpp',
  'nvtx.cpp',
  'tensors.cpp',
)
