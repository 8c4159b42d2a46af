groups += {'format': files(
  'account.cpp',
  'disk_file.cpp',
  'event_ring.cpp',
  'mapped_file.cpp',
  'writer.cpp',
)}
