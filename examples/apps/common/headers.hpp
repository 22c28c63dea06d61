// Parses headers and metadata as users give them. No error message repeats a value, since that may
// be a secret.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tool.hpp"

namespace tool {

using upload::Header;

// Reads "Name: value", or "@path" for a file of such lines, where blank lines and those that begin
// with '#' are passed over. Throws if the file has no header.
std::vector<Header> parse_headers(const std::string& argument);

// One use of --header.
struct HeaderSource {
  std::string argument;
  std::vector<Header> headers;

  // Whether the argument names a file that can be read again, which a pipe cannot.
  bool can_change() const;

  // Reads the file again, if it can change. A file with no header is taken to be in the middle of
  // being written, so the old headers stay. For any other fault, this throws as parse_headers()
  // does.
  void refresh();
};

// Reads "key=value".
std::pair<std::string, std::string> parse_metadata(const std::string& argument);

}  // namespace tool
