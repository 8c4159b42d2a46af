groups += {'read': files(
  'capture.cpp',
  'frame_tree.cpp',
  'python_owner.cpp',
)}
