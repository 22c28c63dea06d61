#include "options.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include <CLI/CLI.hpp>

#include "sizes.hpp"

namespace upload {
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

std::filesystem::path default_state_dir() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
  const char* const state = std::getenv("XDG_STATE_HOME");
  const char* const home = std::getenv("HOME");
  // NOLINTEND(concurrency-mt-unsafe)
  if (state && *state == '/') return std::filesystem::path{state} / "activo-upload";
  if (home && *home) return std::filesystem::path{home} / ".local/state/activo-upload";
  throw CLI::ValidationError{"--state-dir", "needed, since HOME and XDG_STATE_HOME are not set"};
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

void add_server_options(CLI::App& app, Options& options) {
  add_each(app, "--header", "'NAME: VALUE'|@FILE", "A header for the server, or a file of them",
           [&](const std::string& text) {
             for (Header& header : parse_headers(text))
               options.headers.push_back(std::move(header));
           });
  add_each(app, "--metadata", "KEY=VALUE", "Metadata for the server, beside the file's name",
           [&](const std::string& text) {
             auto [key, value] = parse_metadata(text);
             options.metadata[key] = std::move(value);
           });
  app.add_option("--cacert", options.cacert, "Trust these certificates, and not the system's")
      ->check(CLI::ExistingFile);
  app.add_option("--idle-timeout", options.idle_seconds, "Give up on a silent connection (60)")
      ->type_name("SECONDS")
      ->check([](const std::string& text) {
        const double seconds = std::strtod(text.c_str(), nullptr);
        return seconds >= 0.01 && seconds <= 86400 ? "" : "it must be from 0.01 to 86400";
      });
}

// CLI11 would read a positional "[a,b]" as a list, so the paths are taken from what it leaves.
std::vector<std::string> paths_in(std::vector<std::string> words) {
  const auto dashes = std::find(words.begin(), words.end(), "--");
  for (auto word = words.begin(); word != dashes; ++word) {
    // What follows an equals sign may be a secret.
    if (word->size() > 1 && word->front() == '-') {
      throw CLI::ValidationError{"there is no option " + word->substr(0, word->find('='))};
    }
  }
  if (dashes != words.end()) words.erase(dashes);
  if (words.size() < 2) throw CLI::ValidationError{"give at least one FILE and a DEST"};
  return words;
}

}  // namespace

std::variant<Options, int> parse_command_line(int argc, const char* const* argv) {
  Options options;
  std::string state_dir;
  CLI::App app{
      "activo-upload [OPTIONS] FILE... DEST\n\n"
      "Uploads files to a folder, or to a tus server at an http:// or https:// address.\n"
      "Run the same command again to resume.",
      "activo-upload"};
  app.footer("In a terminal, space pauses and resumes. Ctrl-C stops, and keeps the progress.");
  app.allow_extras();
  add_size(app, "--chunk-size", options.chunk_size, "The most to send in one request (8MiB)");
  add_size(app, "--limit-rate", options.limit_rate, "Bytes a second, for all files together");
  app.add_option("--state-dir", state_dir, "Where resume state is kept")->type_name("DIR");
  app.add_option("--retries", options.retries, "Further tries in a row without progress (8)")
      ->check(CLI::Range(0, 1'000'000));
  app.add_option("--parallel", options.parallel, "Files to send at once (1)")
      ->check(CLI::Range(1, 64));
  add_server_options(app, options);
  app.add_flag("--abort", options.abort, "Discard the unfinished uploads of these files");
  app.add_flag("--overwrite", options.overwrite, "Replace a different file of the same name");
  app.add_flag("--quiet", options.quiet, "Print only errors and finished files");
  app.add_flag("--json", options.json, "Print each finished file as a line of JSON");
  try {
    app.parse(argc, argv);
    options.files = paths_in(app.remaining());
    options.destination = options.files.back();
    options.files.pop_back();
    options.state_dir = state_dir.empty() ? default_state_dir() : std::filesystem::path{state_dir};
    return options;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace upload
