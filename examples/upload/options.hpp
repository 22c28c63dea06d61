// The options that activo-upload and activo-jobs share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "headers.hpp"
#include "target.hpp"

namespace CLI {
class App;
}

namespace upload {

struct Options {
  std::vector<std::string> files;
  std::string destination;
  std::filesystem::path state_dir;
  std::uint64_t chunk_size = std::uint64_t{8} * 1024 * 1024;
  std::uint64_t limit_rate = 0;
  std::vector<HeaderSource> headers;
  std::map<std::string, std::string> metadata;
  std::string cacert;
  std::string trace;
  double idle_seconds = 60;
  int retries = 8;
  std::size_t parallel = 1;
  bool overwrite = false;
  bool abort = false;
  bool quiet = false;
  bool json = false;
};

// Those that say how to send.
void add_transfer_options(CLI::App& app, Options& options);

// Reads "FILE... DEST" from the words that no option took. Throws CLI::ValidationError.
void take_paths(std::vector<std::string> words, Options& options);

inline bool is_address(const std::string& destination) {
  return destination.find("://") != std::string::npos;
}

std::unique_ptr<Destination> destination_of(const Options& options);

}  // namespace upload
