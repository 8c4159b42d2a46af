groups += {'settings': files(
  'output_folder.cpp',
  'settings.cpp',
  'values.cpp',
)}
