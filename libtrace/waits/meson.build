groups += {'waits': groups.get('waits', []) + files(
  'wait_attribution.cpp',
)}
