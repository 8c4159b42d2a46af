foreach api, header : {'runtime': 'driver_types.h', 'driver': 'cuda.h'}
  lone_sources += custom_target(
    api + '_errors.inc', input: cuda_include / header, output: api + '_errors.inc', capture: true,
    command: [find_program('list_error_names.sh'), '@INPUT@'])
endforeach

lone_sources += files(
  'call_table.cpp',
  'driver_queries.cpp',
  'error_names.cpp',
)
