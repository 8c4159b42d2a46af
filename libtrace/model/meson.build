groups += {'read': groups.get('read', []) + files(
  'capture.cpp',
  'frame_tree.cpp',
  'python_owner.cpp',
)}
