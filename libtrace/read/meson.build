groups += {'read': groups.get('read', []) + files(
  'block_walk.cpp',
  'reader.cpp',
  'site_reader.cpp',
  'source.cpp',
  'timeline_reader.cpp',
)}
