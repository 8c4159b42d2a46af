#pragma once

#include <string_view>

namespace cutrace {

// Whose a Python file is. The standard library counts as a framework, and so does the code that
// PyTorch generates.
enum class PythonOwner { framework, package, program };

PythonOwner python_owner(std::string_view file);

// "transformers/generation/utils.py" for an installed package's file, "json/decoder.py" for the
// standard library's, and "" for any other.
std::string_view path_in_package(std::string_view file);

}  // namespace cutrace
