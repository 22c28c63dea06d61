// Reading and printing what was thrown.
#pragma once

#include <cstdio>
#include <exception>
#include <string>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

template <class Kind>
bool is_error(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const Kind&) {
    return true;
  } catch (...) {
    return false;
  }
}

// Hands `use` the error's text, which is good only during that call.
template <class Use>
void with_text_of(const std::exception_ptr& error, Use use) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    use(known.what());
  } catch (...) {
    use("an exception that is no std::exception");
  }
}

inline void print_failure(const std::string& queue, const std::exception_ptr& error) noexcept {
  with_text_of(error, [&](const char* text) {
    static_cast<void>(std::fprintf(stderr, "activo: unhandled failure: %s (in the queue '%s')\n",
                                   text, queue.c_str()));
  });
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
