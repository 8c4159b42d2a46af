// The two functions of PyTorch's libc10 that the library stands in front of. A mangled name holds
// the parameters' types, so a PyTorch that passes others never reaches the library.
#pragma once

#define CUTRACE_TENSOR_SYMBOL _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
#define CUTRACE_REFUSED_TENSOR_SYMBOL _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE

#define CUTRACE_QUOTED(symbol) #symbol
#define CUTRACE_NAME_OF(symbol) CUTRACE_QUOTED(symbol)
