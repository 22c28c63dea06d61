#include "options.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include <CLI/CLI.hpp>

#include "sizes.hpp"
#include "text_file.hpp"

namespace tool {
namespace {

void add_size(CLI::App& app, const std::string& name, std::uint64_t& size,
              const std::string& help) {
  const auto parse = [name, &size](const std::string& text) {
    try {
      size = parse_size(text);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError{name, error.what()};
    }
  };
  app.add_option_function<std::string>(name, parse, help)->type_name("SIZE");
}

// Runs `take` for each use of a repeatable option.
template <class Take>
void add_each(CLI::App& app, const std::string& name, const std::string& form,
              const std::string& help, Take take) {
  const auto take_all = [name, take](const std::vector<std::string>& values) {
    try {
      for (const std::string& value : values) take(value);
    } catch (const std::exception& error) {
      throw CLI::ValidationError{name, error.what()};
    }
  };
  app.add_option_function<std::vector<std::string>>(name, take_all, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

}  // namespace

void add_file_options(CLI::App& app, Options& options) {
  app.add_flag("-r,--recursive", options.recursive, "Upload folders, with all that they hold");
  CLI::Option* const list =
      app.add_option_function<std::string>(
             "--files-from", [&](const std::string& path) { options.list = path; },
             "Also upload the files listed here, or on stdin for -")
          ->type_name("LIST");
  app.add_flag("--null", options.list_has_nulls,
               "A zero byte ends each listed name, as from find -print0")
      ->needs(list);
  app.add_flag("--relative", options.relative, "Keep the folders in each name, as in a/b.txt");
  app.add_flag("--overwrite", options.transfer.overwrite,
               "Replace a different file of the same name");
}

void add_transfer_options(CLI::App& app, Options& options) {
  add_size(app, "--chunk-size", options.transfer.chunk_size,
           "The most to send in one request (8MiB, or more for a huge file)");
  add_size(app, "--limit-rate", options.settings.limit_rate,
           "Bytes a second, for all files together");
  app.add_option("--retries", options.transfer.retries,
                 "Further tries in a row without progress (8)")
      ->check(CLI::Range(0, 1'000'000));
  add_each(app, "--header", "'NAME: VALUE'|@FILE", "A header for the server, or a file of them",
           [&](const std::string& text) {
             options.headers.push_back({text, parse_headers(text)});
             options.transfer.headers = headers_of(options.headers);
           });
  add_each(app, "--metadata", "KEY=VALUE", "Metadata for the server, beside the file's name",
           [&](const std::string& text) {
             auto [key, value] = parse_metadata(text);
             options.transfer.metadata[key] = std::move(value);
           });
  app.add_option_function<std::string>(
         "--cacert", [&](const std::string& path) { options.transfer.cacert = path; },
         "Trust these certificates, and not the system's")
      ->check(CLI::ExistingFile);
  const auto take_idle_timeout = [&](double seconds) {
    options.transfer.idle_timeout =
        std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>{seconds});
  };
  app.add_option_function<double>("--idle-timeout", take_idle_timeout,
                                  "Give up on a silent connection (60)")
      ->type_name("SECONDS")
      ->check([](const std::string& text) {
        const double seconds = std::strtod(text.c_str(), nullptr);
        return seconds >= 0.01 && seconds <= 86400 ? "" : "it must be from 0.01 to 86400";
      });
}

// CLI11 would read a positional argument such as "[a,b]" as a list. So the paths are not declared
// to CLI11, but taken from the words that it leaves over.
void take_paths(std::vector<std::string> words, Options& options) {
  const auto dashes = std::find(words.begin(), words.end(), "--");
  for (auto word = words.begin(); word != dashes; ++word) {
    // The message leaves out what follows an equals sign, since that may be a secret.
    if (word->size() > 1 && word->front() == '-') {
      throw CLI::ValidationError{"there is no option " + word->substr(0, word->find('='))};
    }
  }
  if (dashes != words.end()) words.erase(dashes);
  if (!options.list && words.size() < 2)
    throw CLI::ValidationError{"give at least one FILE and a DEST"};
  if (words.empty()) throw CLI::ValidationError{"give a DEST"};
  options.destination = words.back();
  words.pop_back();
  options.files = std::move(words);
  if (!options.list) return;
  try {
    for (std::string& name : read_file_list(*options.list, options.list_has_nulls))
      options.files.push_back(std::move(name));
  } catch (const std::exception& error) {
    throw CLI::ValidationError{"--files-from", printable(error.what())};
  }
}

std::function<std::vector<Header>()> headers_of(const std::vector<HeaderSource>& sources) {
  std::vector<Header> headers;
  for (const HeaderSource& source : sources)
    headers.insert(headers.end(), source.headers.begin(), source.headers.end());
  return [headers] { return headers; };
}

}  // namespace tool
