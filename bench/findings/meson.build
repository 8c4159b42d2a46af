# A program for each C++ file of cases.
case_objects = {}
foreach source : ['first/cpp_healthy.cu', 'first/cpp_kernels.cu', 'first/cpp_memory.cu',
                  'first/cpp_overlap.cu', 'later/cpp_solvers.cu', 'later/cpp_transfers.cu']
  case_objects += {fs.stem(source): [source, nvcc_compile]}
endforeach

# -G includes what -lineinfo gives, and nvcc warns if it is given both.
nvcc_debug = []
foreach word : nvcc_compile
  nvcc_debug += '-lineinfo' in [word] ? '-G' : word
endforeach
case_objects += {'cpp_kernels_debug': ['first/cpp_kernels.cu', nvcc_debug]}

case_programs = []
foreach name, recipe : case_objects
  case_programs += executable(
    name, link_language: 'cpp', dependencies: static_runtime, build_by_default: false,
    sources: custom_target(name + '.o', input: recipe[0], output: name + '.o', depfile: name + '.d',
                           command: recipe[1]))
endforeach
alias_target('finding_cases', case_programs)
benchmarks += case_programs
