// Sizes, headers, lists and names, as users give them to the uploader.
#include <algorithm>

#include "fuzz/fuzz.hpp"
#include "headers.hpp"
#include "plan.hpp"
#include "sizes.hpp"
#include "text_file.hpp"
#include "upload_library/checks.hpp"
#include "upload_library/cookies.hpp"

namespace fuzz {
namespace {

using namespace tool;

void check_header_argument(const std::string& argument) {
  std::vector<Header> headers;
  try {
    headers = parse_headers(argument);
  } catch (const std::invalid_argument&) {
    return;
  }
  for (const auto& [name, value] : headers) {
    PROMISE(!name.empty() && name.find_first_of(": \t") == npos);
    PROMISE((name + value).find_first_of(std::string{"\r\n\0", 3}) == npos);
    PROMISE(lower_case(name) != "upload-offset" && lower_case(name) != "content-length");
    const Header again = parse_headers(name + ": " + value).at(0);
    PROMISE(again.name == name && again.value == value);
  }
}

// No name is empty, and no byte of one is lost or made up.
void check_list(const std::string& path, std::string text, bool ends_with_null) {
  std::string joined;
  try {
    for (const std::string& name : read_file_list(path, ends_with_null)) {
      PROMISE(!name.empty() && name.find('\0') == npos);
      joined += name;
    }
  } catch (const std::invalid_argument&) {
    return;
  }
  if (starts_with(text, "\xef\xbb\xbf")) text.erase(0, 3);
  const auto without_blanks = [](std::string bytes) {
    const auto is_blank = [](char c) { return c == '\0' || trimmed({c}).empty(); };
    bytes.erase(std::remove_if(bytes.begin(), bytes.end(), is_blank), bytes.end());
    return bytes;
  };
  PROMISE(without_blanks(joined) == without_blanks(text));
}

}  // namespace

void size(const std::string& text) {
  std::uint64_t bytes = 0;
  try {
    bytes = parse_size(text);
  } catch (const std::invalid_argument&) {
    return;
  }
  PROMISE(bytes >= 1 && bytes <= std::uint64_t{1} << 60U);
  PROMISE(parse_size(std::to_string(bytes)) == bytes);
  if (bytes >= std::uint64_t{1} << 50U) return;  // Larger units are shown, but not read.
  const std::uint64_t shown = parse_size(format_size(static_cast<double>(bytes)));
  PROMISE(std::max(shown, bytes) - std::min(shown, bytes) <= bytes / 20 + 1);
}

void headers(const std::string& text) {
  const std::string path = files().make("headers", text);
  check_header_argument('@' + path);
  for (const bool ends_with_null : {false, true}) check_list(path, text, ends_with_null);
  if (!starts_with(text, "@")) check_header_argument(text);
  try {
    const auto [key, value] = parse_metadata(text);
    PROMISE(key + '=' + value == text && key == printable(key) && key.find_first_of(" ,") == npos);
  } catch (const std::invalid_argument&) {
    return;
  }
}

// A name that is accepted leads to a file inside the destination.
void upload_name(const std::string& text) {
  activo::upload::Options options;
  try {
    // What --relative makes of a path is a name that is accepted, and makes no other of it.
    options.name = relative_name(text.substr(0, text.find('\0')));
    PROMISE(relative_name(options.name) == options.name);
  } catch (const std::invalid_argument&) {
    PROMISE(text.find("..") != npos);
  }
  activo::upload::detail::check_values(options);
  options.name = text;
  try {
    activo::upload::detail::check_values(options);
  } catch (const std::invalid_argument&) {
    return;
  }
  const fs::path path = (fs::path{"/dest"} / text).lexically_normal();
  PROMISE(text.empty() || (starts_with(path, "/dest/") && path.has_filename()));
  PROMISE(text.find('\0') == npos);
}

// '|' parts a Cookie header from the name of a cookie that the server has set. That cookie is kept
// unless the user has one of its name, and no other cookie of the server's is lost.
void cookies(const std::string& text) {
  const Words parts = split(text, '|');
  if (parts.size() < 2 || parts[1].find_first_of("\t;= \r\n") != npos) return;
  const auto keeps = [&](const std::string& header) {
    const Words lines{"host\tFALSE\t/\tFALSE\t0\t" + parts[1] + "\tvalue"};
    return activo::upload::detail::without_users_cookies(lines, {{"Cookie", header}}) == lines;
  };
  PROMISE(!keeps(parts[0] + "; " + parts[1] + "=mine"));
  PROMISE(keeps(parts[0]) || parts[0].find(parts[1]) != npos);
}

}  // namespace fuzz
