groups += {'tables': files(
  'sections.cpp',
  'summary.cpp',
)}
