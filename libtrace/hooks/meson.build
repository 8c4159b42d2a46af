preload_sources += files(
  'binding.cpp',
  'forward.cpp',
  'hook_pool.cpp',
  'hooks.cpp',
  'nvtx.cpp',
)
