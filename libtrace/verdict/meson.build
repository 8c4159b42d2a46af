groups += {'verdict': files(
  'analysis.cpp',
)}
