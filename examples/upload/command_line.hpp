// The command line of activo-upload.
#pragma once

#include <variant>

#include "options.hpp"

namespace tool {

// The options, or else the exit code once help or a usage error has been printed.
std::variant<Options, int> parse_command_line(int argc, const char* const* argv);

}  // namespace tool
