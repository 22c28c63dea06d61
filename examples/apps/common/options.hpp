// The options that activo-upload and activo-jobs share.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "headers.hpp"

namespace CLI {
class App;
}

namespace tool {

struct Options {
  std::vector<std::string> files;
  std::optional<std::string> list;  // The path of a list of further files.
  bool list_has_nulls = false;
  std::string destination;
  upload::Settings settings;
  upload::Options transfer;
  std::vector<HeaderSource> headers;  // Where the headers of `transfer` come from.
  std::string trace;
  std::size_t parallel = 1;  // How many files are sent at once.
  std::size_t closing = 0;   // How many more may be waiting for the answer to their last byte.
  bool recursive = false;
  bool relative = false;
  bool abort = false;
  bool quiet = false;
  bool json = false;
};

// Adds the options that say which files go where, such as -r and --files-from.
void add_file_options(CLI::App& app, Options& options);

// Adds the options that say how to send a file, such as --chunk-size and --header.
void add_transfer_options(CLI::App& app, Options& options);

// Reads "FILE... DEST" from the words that no option took, and adds the files of the list. Throws
// CLI::ValidationError.
void take_paths(std::vector<std::string> words, Options& options);

// Returns a callback for upload::Options::headers, which gives all the headers that `sources` hold
// at this moment.
std::function<std::vector<Header>()> headers_of(const std::vector<HeaderSource>& sources);

}  // namespace tool
