subdir('unit')

# These run real subprocesses, and read their captures through the command.
python = find_program('python3', required: get_option('tests'))
if python.found() and (has_command or meson.is_cross_build())
  subdir('doubles')
  subdir('programs')
alias_target('subprocesses', libcutrace, doubles, programs)
  subdir('system')
endif
