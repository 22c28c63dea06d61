#include "headers.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

#include "file.hpp"
#include "text.hpp"

namespace upload {
namespace {

constexpr std::size_t longest_file = std::size_t{64} * 1024;

bool is_token(const std::string& text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || (c != 0 && std::strchr("!#$%&'*+-.^_`|~", c));
  });
}

Header parse_header(const std::string& line) {
  static const std::set<std::string> ours{"content-length",    "content-type",    "expect",
                                          "transfer-encoding", "tus-resumable",   "upload-checksum",
                                          "upload-length",     "upload-metadata", "upload-offset"};
  const std::size_t colon = line.find(':');
  Header header{trimmed(line.substr(0, colon)), trimmed(line.substr(colon + 1))};
  if (colon == std::string::npos || !is_token(header.name)) {
    throw std::invalid_argument{"a header must have the form 'Name: value', in plain text"};
  }
  const auto is_control = [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\t'; };
  if (std::any_of(header.value.begin(), header.value.end(), is_control)) {
    throw std::invalid_argument{"the value of " + header.name +
                                " holds a line break or another control character"};
  }
  if (ours.count(lower_case(header.name)) != 0) {
    throw std::invalid_argument{header.name + " belongs to the protocol, and cannot be set"};
  }
  return header;
}

// A stream, so that a pipe or a shell's <(...) works too.
std::string read_small_file(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  std::string text(longest_file + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (file) throw std::invalid_argument{path + " is larger than 64 KiB"};
  if (!file.eof()) throw_errno("read", path);
  text.resize(static_cast<std::size_t>(file.gcount()));
  const std::string byte_order_mark = "\xef\xbb\xbf";
  return text.rfind(byte_order_mark, 0) == 0 ? text.substr(byte_order_mark.size()) : text;
}

}  // namespace

std::vector<Header> parse_headers(const std::string& argument) {
  if (argument.rfind('@', 0) != 0) return {parse_header(argument)};
  const std::string path = argument.substr(1);
  std::istringstream lines{read_small_file(path)};
  std::vector<Header> headers;
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    line = trimmed(line);
    try {
      if (!line.empty() && line.front() != '#') headers.push_back(parse_header(line));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument{path + ", line " + std::to_string(number) + ": " + error.what()};
    }
  }
  return headers;
}

bool HeaderSource::can_change() const {
  std::error_code missing;
  return argument.rfind('@', 0) == 0 && !fs::is_other(argument.substr(1), missing);
}

void HeaderSource::refresh() {
  if (!can_change()) return;
  if (std::vector<Header> now = parse_headers(argument); !now.empty()) headers = std::move(now);
}

std::pair<std::string, std::string> parse_metadata(const std::string& argument) {
  const std::size_t equals = argument.find('=');
  const std::string key = argument.substr(0, equals);
  const auto fits = [](unsigned char c) { return std::isgraph(c) != 0 && c != ','; };
  if (equals == std::string::npos || key.empty() || !std::all_of(key.begin(), key.end(), fits)) {
    throw std::invalid_argument{"write key=value, with a key of ASCII that has no space or comma"};
  }
  return {key, argument.substr(equals + 1)};
}

}  // namespace upload
