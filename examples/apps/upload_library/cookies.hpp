// Keeps the user's cookies apart from those that a server sets.
#pragma once

#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "base.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// The values of the cookies in all the Cookie headers, by name.
inline std::multimap<std::string, std::string> cookies_in(const std::vector<Header>& headers) {
  std::multimap<std::string, std::string> cookies;
  for (const Header& header : headers) {
    if (lower_case(header.name) != "cookie") continue;
    std::istringstream pairs{header.value};
    for (std::string pair; std::getline(pairs, pair, ';');) {
      const std::size_t equals = pair.find('=');
      cookies.emplace(trimmed(pair.substr(0, equals)), trimmed(pair.substr(equals + 1)));
    }
  }
  return cookies;
}

// Takes lines of a Netscape cookie file, and leaves out each cookie whose name the user has given
// in `headers`. That one is the user's login as the server has renewed it. It must not be stored,
// nor hide a newer login.
inline std::vector<std::string> without_users_cookies(std::vector<std::string> lines,
                                                      const std::vector<Header>& headers) {
  const auto own = cookies_in(headers);
  const auto is_own = [&](const std::string& line) {
    constexpr int name_field = 6;
    std::istringstream fields{line};
    std::string name;
    for (int field = 0; field < name_field; ++field) std::getline(fields, name, '\t');
    return own.count(name) != 0;
  };
  lines.erase(std::remove_if(lines.begin(), lines.end(), is_own), lines.end());
  return lines;
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
