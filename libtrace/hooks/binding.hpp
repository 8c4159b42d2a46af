// Finds the function that a caller would have reached if libcutrace.so were not loaded.
#pragma once

#include "calls/call_table.hpp"
#include "support/dynamic_linker.hpp"

namespace cutrace {

// In the global scope after this library, or among the caller's own dependencies. May be null.
void* visible_definition(const Spelling& spelling, const Module& caller);

// As above, or else in any library of the right name: a function that is called through a pointer
// or by a tail call does not return into the module that looked it up.
void* definition_for(const Spelling& spelling, const Module& caller);

// The function that a caller would have got for another library's symbol, or null. The module that
// has it is kept loaded.
void* lasting_definition(const char* symbol, const void* caller, std::string_view library);

}  // namespace cutrace
