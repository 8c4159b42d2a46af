groups += {'summary': files(
  'answer.cpp',
  'budget_words.cpp',
  'causes.cpp',
  'sections.cpp',
  'summary.cpp',
)}
