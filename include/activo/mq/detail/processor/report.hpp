// What a processor prints if it has no on_error.
#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <string>

#include "activo/mq/detail/client/core.hpp"
#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// `claim` is the message that the failure is about, or null.
inline void print_failure(const std::string& queue, const Store::Claim* claim,
                          const std::exception_ptr& error) noexcept {
  std::array<char, 160> about{};
  if (claim) {
    const std::string& id = claim->message.id;
    static_cast<void>(
        std::snprintf(about.data(), about.size(),
                      id.empty() ? ", message %lld" : ", message %lld with the id '%.100s'",
                      static_cast<long long>(claim->lock.message), id.c_str()));
    // An id may hold any bytes, which must not break the line or drive a terminal.
    std::replace_if(
        about.begin(), about.end(), [](char c) { return c != 0 && (c < ' ' || c > '~'); }, '?');
  }
  with_text_of(error, [&](const char* text) {
    static_cast<void>(std::fprintf(stderr, "activo: unhandled failure: %s (in the queue '%s'%s)\n",
                                   text, queue.c_str(), about.data()));
  });
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
