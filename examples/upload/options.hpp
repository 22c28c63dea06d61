// The command line of activo-upload.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "headers.hpp"

namespace upload {

struct Options {
  std::vector<std::string> files;
  std::string destination;
  std::filesystem::path state_dir;
  std::uint64_t chunk_size = std::uint64_t{8} * 1024 * 1024;
  std::uint64_t limit_rate = 0;
  std::vector<Header> headers;
  std::map<std::string, std::string> metadata;
  std::string cacert;
  double idle_seconds = 60;
  int retries = 8;
  std::size_t parallel = 1;
  bool overwrite = false;
  bool abort = false;
  bool quiet = false;
  bool json = false;
};

// The options, or else the exit code once help or a usage error has been printed.
std::variant<Options, int> parse_command_line(int argc, const char* const* argv);

}  // namespace upload
