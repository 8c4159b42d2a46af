groups += {'summary': files(
  'budget_words.cpp',
  'sections.cpp',
  'summary.cpp',
)}
