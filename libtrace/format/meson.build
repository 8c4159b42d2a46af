groups += {'format': groups.get('format', []) + files(
  'disk_file.cpp',
  'event_ring.cpp',
  'mapped_file.cpp',
  'writer.cpp',
)}
