// Reads header files and lists of names, in the forms in which editors and shells save them.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace tool {

// Returns the whole file, without a byte order mark. A pipe or a shell's <(...) works too. Throws
// std::invalid_argument if the file is UTF-16, or has more than `longest` bytes.
std::string read_text_file(const std::string& path, std::size_t longest);

// A line may end in LF, CR LF or CR. Throws std::invalid_argument if `text` has a zero byte.
std::vector<std::string> split_lines(const std::string& text, const std::string& path);

// The names in a list for --files-from. The path "-" is the standard input.
std::vector<std::string> read_file_list(const std::string& path, bool ends_with_null);

}  // namespace tool
