// JSON can hold only UTF-8 text, while a path may hold any bytes.
#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace tool {

// Whether all the strings in `value` are valid UTF-8.
inline bool is_utf8(const nlohmann::ordered_json& value) {
  try {
    return !value.dump().empty();
  } catch (const nlohmann::ordered_json::type_error&) {
    return false;
  }
}

}  // namespace tool
