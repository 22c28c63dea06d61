// What the library refuses of its caller. No error repeats a value, which may be a secret.
#pragma once

#include <vector>

#include "base.hpp"

namespace activo::upload::detail {

// These throw std::invalid_argument.
void check_headers(const std::vector<Header>& headers);
// All of the options but their headers.
void check_values(const Options& options);

}  // namespace activo::upload::detail
