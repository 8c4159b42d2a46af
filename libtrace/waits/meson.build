groups += {'waits': files(
  'wait_attribution.cpp',
)}
