#include "checks.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>
#include <stdexcept>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

bool is_token(const std::string& text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || (c != 0 && std::strchr("!#$%&'*+-.^_`|~", c));
  });
}

bool is_metadata_key(const std::string& key) {
  const auto fits = [](unsigned char c) { return std::isgraph(c) != 0 && c != ','; };
  return !key.empty() && std::all_of(key.begin(), key.end(), fits);
}

// Whether `name` is a relative path that leads to a file inside the destination.
bool is_relative_name(const std::string& name) {
  const std::string marked = '/' + name + '/';
  const std::string last = leaf_of(name);
  return marked.find("//") == std::string::npos && last != "." &&
         marked.find("/../") == std::string::npos && name.find('\0') == std::string::npos;
}

}  // namespace

void check_headers(const std::vector<Header>& headers) {
  static const std::set<std::string> ours{"content-length",    "content-type",    "expect",
                                          "transfer-encoding", "tus-resumable",   "upload-checksum",
                                          "upload-length",     "upload-metadata", "upload-offset"};
  const auto is_control = [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\t'; };
  for (const auto& [name, value] : headers) {
    if (!is_token(name)) {
      throw std::invalid_argument{"a header must have the form 'Name: value', in plain text"};
    }
    if (std::any_of(value.begin(), value.end(), is_control)) {
      throw std::invalid_argument{"the value of " + name +
                                  " holds a line break or another control character"};
    }
    if (ours.count(lower_case(name)) != 0) {
      throw std::invalid_argument{name + " belongs to the protocol, and cannot be set"};
    }
  }
}

void check_values(const Options& options) {
  if (!options.name.empty() && !is_relative_name(options.name)) {
    throw std::invalid_argument{"the name must be a file's name or relative path, without '..'"};
  }
  for (const auto& entry : options.metadata) {
    if (is_metadata_key(entry.first)) continue;
    throw std::invalid_argument{"a key of the metadata must be ASCII, with no space or comma"};
  }
  if (options.retries < 0) throw std::invalid_argument{"retries must not be negative"};
  if (options.idle_timeout.count() <= 0 || options.idle_timeout > std::chrono::hours{24}) {
    throw std::invalid_argument{"idle_timeout must be from a millisecond to a day"};
  }
  if (!options.state.empty() && !options.save_state) {
    throw std::invalid_argument{"state is given without save_state"};
  }
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
