// The command line of activo-upload.
#pragma once

#include <variant>

#include "options.hpp"

namespace tool {

// Returns the options. If it has printed the help or a usage error, it returns the exit code
// instead.
std::variant<Options, int> parse_command_line(int argc, const char* const* argv);

}  // namespace tool
