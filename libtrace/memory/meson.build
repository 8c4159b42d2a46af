groups += {'record': groups.get('record', []) + files(
  'allocation_log.cpp',
  'ledger.cpp',
)}
