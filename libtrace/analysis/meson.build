groups += {'analysis': files(
  'allocations.cpp',
  'count_effect.cpp',
  'event_waits.cpp',
  'facts.cpp',
  'launches.cpp',
  'live_memory.cpp',
  'live_table.cpp',
  'locator.cpp',
  'occupancy.cpp',
  'operations.cpp',
  'time_split.cpp',
  'unfinished.cpp',
)}
