// Bytes in JSON, which can hold only text.
#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace tool {

// Of all the strings in `value`.
inline bool is_utf8(const nlohmann::ordered_json& value) {
  try {
    return !value.dump().empty();
  } catch (const nlohmann::ordered_json::type_error&) {
    return false;
  }
}

}  // namespace tool
