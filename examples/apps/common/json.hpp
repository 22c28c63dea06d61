// JSON can hold only UTF-8 text, while a path may hold any bytes.
#pragma once

#include <string>

#include <nlohmann/json.hpp>

#include "tool.hpp"

namespace tool {

// Whether all the strings in `value` are valid UTF-8.
inline bool is_utf8(const nlohmann::ordered_json& value) {
  try {
    return !value.dump().empty();
  } catch (const nlohmann::ordered_json::type_error&) {
    return false;
  }
}

// The line that --json prints for a finished file.
// Bytes that are not UTF-8 become U+FFFD, so a name that has any is also given in Base64.
inline std::string json_of(const std::string& file, const upload::Receipt& receipt) {
  nlohmann::ordered_json record{{"file", file},         {"location", receipt.location},
                                {"size", receipt.size}, {"resumed_from", receipt.resumed_from},
                                {"sent", receipt.sent}, {"confirmed", receipt.confirmed}};
  if (!is_utf8(file)) record["file_base64"] = base64(file);
  if (!is_utf8(receipt.location)) record["location_base64"] = base64(receipt.location);
  return record.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace tool
