groups += {'read': groups.get('read', []) + files(
  'capture.cpp',
)}
