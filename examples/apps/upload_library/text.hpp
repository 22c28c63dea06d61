// Small functions for text and paths. The upload library and the tools each compile them for
// themselves.
#pragma once

#include <openssl/evp.h>

#include <cctype>
#include <iomanip>
#include <sstream>
#include <string>
#include <string_view>

namespace activo_text {

inline std::string trimmed(const std::string& text) {
  const char* const blanks = " \t\r\n";
  const std::size_t start = text.find_first_not_of(blanks);
  if (start == std::string::npos) return {};
  return text.substr(start, text.find_last_not_of(blanks) + 1 - start);
}

// Replaces control characters, so that a file's name or a server's text cannot send commands to the
// terminal.
inline std::string printable(std::string text) {
  for (char& c : text) c = std::iscntrl(static_cast<unsigned char>(c)) != 0 ? '?' : c;
  return text;
}

inline std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

inline std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

inline std::string format_size(double bytes) {
  constexpr std::string_view prefixes = " KMGTPE";
  std::size_t prefix = 0;
  for (; bytes >= 1024 && prefix + 1 < prefixes.size(); ++prefix) bytes /= 1024;
  std::ostringstream text;
  text << std::fixed << std::setprecision(prefix == 0 ? 0 : 1) << bytes << ' ';
  if (prefix > 0) text << prefixes[prefix] << 'i';
  return text.str() + 'B';
}

// Most paths are kept as plain strings. Taking each path apart, as std::filesystem::path does,
// would cost as much as copying a small file.
inline std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}
inline std::string leaf_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }
inline std::string joined(const std::string& folder, const std::string& name) {
  return folder.empty() || folder.back() == '/' ? folder + name : folder + '/' + name;
}

// Whether a destination names a server, and not a folder.
inline bool is_address(const std::string& destination) {
  return destination.find("://") != std::string::npos;
}

}  // namespace activo_text
