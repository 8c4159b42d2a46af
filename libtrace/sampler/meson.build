groups += {'sampler': files(
  'abilities.cpp',
  'loaded_modules.cpp',
  'native_stacks.cpp',
  'perf_ring.cpp',
  'sampling.cpp',
  'thread_probe.cpp',
  'thread_watch.cpp',
)}
