groups += {'record': groups['record'] + files(
  'allocation_log.cpp',
  'holdings.cpp',
  'ledger.cpp',
)}
