groups += {'text': files(
  'abridge.cpp',
  'short_names.cpp',
  'text.cpp',
)}
