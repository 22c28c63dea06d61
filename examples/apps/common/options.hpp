// The options that activo-upload and activo-jobs share.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "headers.hpp"

namespace CLI {
class App;
}

namespace tool {

struct Options {
  std::vector<std::string> files;
  std::string destination;
  upload::Settings settings;
  upload::Options transfer;
  std::vector<HeaderSource> headers;  // Where the headers of `transfer` come from.
  std::string trace;
  std::size_t parallel = 1;
  bool recursive = false;
  bool abort = false;
  bool quiet = false;
  bool json = false;
};

// Adds the options that say how to send a file, such as --chunk-size and --header.
void add_transfer_options(CLI::App& app, Options& options);

// Reads "FILE... DEST" from the words that no option took. Throws CLI::ValidationError.
void take_paths(std::vector<std::string> words, Options& options, bool needs_a_file = true);

// Returns a callback for upload::Options::headers, which gives all the headers that `sources` hold
// at this moment.
std::function<std::vector<Header>()> headers_of(const std::vector<HeaderSource>& sources);

}  // namespace tool
