groups += {'summary': files(
  'answer.cpp',
  'budget_words.cpp',
  'causes.cpp',
  'row_words.cpp',
  'sections.cpp',
  'summary.cpp',
)}
