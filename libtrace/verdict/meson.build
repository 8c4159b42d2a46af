groups += {'verdict': files(
  'analysis.cpp',
  'bottleneck.cpp',
  'judge.cpp',
  'remarks.cpp',
  'words.cpp',
)}
