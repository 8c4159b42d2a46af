groups += {'settings': groups.get('settings', []) + files(
  'output_folder.cpp',
  'settings.cpp',
)}
