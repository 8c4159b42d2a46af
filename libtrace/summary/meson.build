groups += {'summary': files(
  'sections.cpp',
  'summary.cpp',
)}
