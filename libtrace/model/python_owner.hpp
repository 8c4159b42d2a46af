#pragma once

#include <string_view>

namespace cutrace {

// Whose a Python file is. The standard library counts as a framework.
enum class PythonOwner { framework, package, program };

PythonOwner python_owner(std::string_view file);

}  // namespace cutrace
