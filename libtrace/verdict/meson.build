groups += {'verdict': files(
  'analysis.cpp',
  'bottleneck.cpp',
  'health.cpp',
  'judge.cpp',
  'remarks.cpp',
  'wording.cpp',
  'words.cpp',
  'words_code.cpp',
  'words_gpu.cpp',
  'words_host.cpp',
  'words_memory.cpp',
  'words_waits.cpp',
)}
