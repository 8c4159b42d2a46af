groups += {'read': groups['read'] + files(
  'block_walk.cpp',
  'builder.cpp',
  'builder_gpu.cpp',
  'builder_sites.cpp',
  'format_1.cpp',
  'reader.cpp',
  'source.cpp',
  'timeline_reader.cpp',
)}
