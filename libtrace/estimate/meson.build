groups += {'estimate': files(
  'known_sites.cpp',
  'stream_queue.cpp',
  'work_estimator.cpp',
)}
