// Checks of the caller's options. No error message repeats a value, since that may be a secret.
#pragma once

#include <vector>

#include "base.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// Both functions throw std::invalid_argument.
void check_headers(const std::vector<Header>& headers);
// Checks all the options except their headers.
void check_values(const Options& options);

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
