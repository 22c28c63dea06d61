// Functions that make, classify and print exception pointers.
#pragma once

#include <cstdio>
#include <exception>
#include <stdexcept>

#include "activo/detail/base/platform.hpp"
#include "activo/errors.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

[[noreturn]] ACTIVO_DETAIL_RARE inline void throw_misuse(const char* text) {
  throw std::logic_error(text);
}

// Returns a pointer to an E. If constructing the E throws, returns that exception instead.
template <class E, class... Text>
ACTIVO_DETAIL_RARE std::exception_ptr make_error(Text... text) noexcept {
  try {
    return std::make_exception_ptr(E{text...});
  } catch (...) {
    return std::current_exception();
  }
}

template <class E>
ACTIVO_DETAIL_RARE bool is_error(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const E&) {
    return true;
  } catch (...) {
    return false;
  }
}

inline bool is_cancellation(const std::exception_ptr& error) noexcept {
  return is_error<Cancelled>(error);
}

// Calls `use` with the error's text, which is valid only during that call.
template <class Use>
auto with_text_of(const std::exception_ptr& error, Use use) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& e) {
    return use(e.what());
  } catch (...) {
    return use("an exception that is no std::exception");
  }
}

ACTIVO_DETAIL_RARE inline void print_failure(const std::exception_ptr& error,
                                             const char* object = nullptr,
                                             const char* scheduler = "") noexcept {
  with_text_of(error, [=](const char* text) {
    if (*scheduler != '\0' && object)
      return std::fprintf(stderr, "activo: unhandled failure: %s (in '%s' on '%s')\n", text, object,
                          scheduler);
    if (*scheduler != '\0')
      return std::fprintf(stderr, "activo: unhandled failure: %s (on '%s')\n", text, scheduler);
    if (object)
      return std::fprintf(stderr, "activo: unhandled failure: %s (in '%s')\n", text, object);
    return std::fprintf(stderr, "activo: unhandled failure: %s\n", text);
  });
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
