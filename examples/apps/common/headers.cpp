#include "headers.hpp"

#include <stdexcept>

#include "text_file.hpp"

namespace tool {
namespace {

constexpr std::size_t longest_file = std::size_t{64} * 1024;

// Names a character in `line` that looks like a space or like nothing, or returns null. Such
// characters come along when text is copied from a web page or a chat.
const char* hidden_character_in(const std::string& line) {
  const auto holds = [&](const std::string& bytes) {
    return line.find(bytes) != std::string::npos;
  };
  if (holds("\xc2\xa0") || holds("\xe2\x80\xaf")) return "a no-break space";
  for (std::size_t at = 0; at < line.size(); ++at) {
    const bool follows_ascii = at == 0 || static_cast<unsigned char>(line[at - 1]) < 0x80;
    if (line[at] == '\xa0' && follows_ascii) return "a no-break space";  // In Latin-1.
  }
  for (int last = 0x80; last <= 0x8f; ++last) {  // U+2000 to U+200F
    if (holds(std::string{"\xe2\x80"} + static_cast<char>(last))) return "an invisible character";
  }
  // U+2028, U+2029, U+2060, U+3000 and U+FEFF
  for (const char* bytes :
       {"\xe2\x80\xa8", "\xe2\x80\xa9", "\xe2\x81\xa0", "\xe3\x80\x80", "\xef\xbb\xbf"}) {
    if (holds(bytes)) return "an invisible character";
  }
  return nullptr;
}

Header parse_header(const std::string& line) {
  if (const char* const hidden = hidden_character_in(line)) {
    throw std::invalid_argument{"the header holds " + std::string{hidden} + "; type it afresh"};
  }
  const std::size_t colon = line.find(':');
  Header header;
  if (colon != std::string::npos)
    header = {trimmed(line.substr(0, colon)), trimmed(line.substr(colon + 1))};
  upload::Options options;
  options.headers = [&] { return std::vector{header}; };
  upload::check_options(options);
  return header;
}

std::vector<Header> read_header_file(const std::string& path) {
  std::vector<Header> headers;
  int number = 0;
  for (const std::string& whole : split_lines(read_text_file(path, longest_file), path)) {
    ++number;
    const std::string line = trimmed(whole);
    try {
      if (!line.empty() && line.front() != '#') headers.push_back(parse_header(line));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument{path + ", line " + std::to_string(number) + ": " + error.what()};
    }
  }
  return headers;
}

}  // namespace

std::vector<Header> parse_headers(const std::string& argument) {
  if (argument.rfind('@', 0) != 0) return {parse_header(argument)};
  std::vector<Header> headers = read_header_file(argument.substr(1));
  if (!headers.empty()) return headers;
  throw std::invalid_argument{argument.substr(1) + " has no header: it is empty, or all comments"};
}

bool HeaderSource::can_change() const {
  std::error_code missing;
  return argument.rfind('@', 0) == 0 && !fs::is_other(argument.substr(1), missing);
}

void HeaderSource::refresh() {
  if (!can_change()) return;
  std::vector<Header> now = read_header_file(argument.substr(1));
  if (!now.empty()) headers = std::move(now);
}

std::pair<std::string, std::string> parse_metadata(const std::string& argument) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos) throw std::invalid_argument{"write key=value"};
  upload::Options options;
  options.metadata[argument.substr(0, equals)] = argument.substr(equals + 1);
  upload::check_options(options);
  return *options.metadata.begin();
}

}  // namespace tool
