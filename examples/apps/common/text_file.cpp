#include "text_file.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <sstream>
#include <stdexcept>

#include "tool.hpp"

namespace tool {
namespace {

constexpr std::size_t longest_list = std::size_t{256} * 1024 * 1024;

bool starts_with(const std::string& text, const char* start) { return text.rfind(start, 0) == 0; }

std::string read_text(std::FILE* file, const std::string& path, std::size_t longest) {
  std::string text;
  std::array<char, 4096> piece{};
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file)) {
    if (text.size() + count > longest) {
      throw std::invalid_argument{path + " is larger than " +
                                  format_size(static_cast<double>(longest))};
    }
    text.append(piece.data(), count);
  }
  if (std::ferror(file) != 0) throw errno_error("read", path);
  if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff")) {
    throw std::invalid_argument{path + " is UTF-16; save it as UTF-8"};
  }
  if (starts_with(text, "\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

// Quotes and blanks can be part of a real name, so they are never stripped. But they are more often
// a mistake, which a plain "No such file" would not show, so this error points them out.
void check_listed_name(const std::string& name, const std::string& place) {
  const bool has_blanks = trimmed(name) != name;
  const bool has_quotes = name.front() == '"' || name.front() == '\'';
  std::error_code missing;
  if ((!has_blanks && !has_quotes) || fs::exists(fs::symlink_status(name, missing))) return;
  throw std::invalid_argument{place + ": there is no such file; the " +
                              (has_blanks ? "blanks" : "quotes") +
                              " around a name count as part of it"};
}

}  // namespace

std::string read_text_file(const std::string& path, std::size_t longest) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(path.c_str(), "rbe"),
                                                             std::fclose};
  if (!file) throw errno_error("read", path);
  return read_text(file.get(), path, longest);
}

std::vector<std::string> split_lines(const std::string& text, const std::string& path) {
  if (text.find('\0') != std::string::npos) {
    throw std::invalid_argument{path + " holds zero bytes, as UTF-16 does; save it as UTF-8"};
  }
  std::vector<std::string> lines;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    lines.push_back(text.substr(start, end - start));
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }
  return lines;
}

std::vector<std::string> read_file_list(const std::string& path, bool ends_with_null) {
  const std::string shown = path == "-" ? "the standard input" : path;
  const std::string text =
      path == "-" ? read_text(stdin, shown, longest_list) : read_text_file(path, longest_list);
  const bool has_null = text.find('\0') != std::string::npos;
  std::vector<std::string> names;
  if (ends_with_null) {
    if (!has_null && text.find_first_of("\r\n") != std::string::npos) {
      throw std::invalid_argument{shown + " has lines and no zero byte; leave out --null"};
    }
    std::istringstream list{text};
    for (std::string name; std::getline(list, name, '\0');) {
      if (!name.empty()) names.push_back(std::move(name));
    }
    return names;
  }
  if (has_null) {
    throw std::invalid_argument{shown +
                                " holds zero bytes; use --null if they end its names, or "
                                "save it as UTF-8 if it is UTF-16"};
  }
  int number = 0;
  for (std::string& line : split_lines(text, shown)) {
    ++number;
    if (trimmed(line).empty()) continue;
    check_listed_name(line, shown + ", line " + std::to_string(number));
    names.push_back(std::move(line));
  }
  return names;
}

}  // namespace tool
