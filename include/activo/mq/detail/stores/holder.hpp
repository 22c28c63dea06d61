// The name by which a process shows as the holder of a message.
#pragma once

#ifdef _WIN32
#include <process.h>
#else
#include <unistd.h>
#endif

#include <array>
#include <cstdlib>
#include <string>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// "host:pid".
inline std::string name_of_this_process() {
  std::array<char, 256> host{};
#ifdef _WIN32
  std::size_t size = 0;
  ::getenv_s(&size, host.data(), host.size(), "COMPUTERNAME");
  return host.data() + (':' + std::to_string(::_getpid()));
#else
  ::gethostname(host.data(), host.size() - 1);
  return host.data() + (':' + std::to_string(::getpid()));
#endif
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
