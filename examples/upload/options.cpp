#include "options.hpp"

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

}  // namespace

std::variant<Options, int> parse_command_line(int argc, const char* const* argv) {
  Options options;
  std::string state_dir;
  CLI::App app{"Uploads files to a folder. Run the same command again to resume.", "activo-upload"};
  app.footer("In a terminal, space pauses and resumes. Ctrl-C stops, and keeps the progress.");
  app.add_option("paths", options.files, "FILE... DEST: the files, and then where they go")
      ->type_name("");
  add_size(app, "--chunk-size", options.chunk_size, "The most to send in one piece (8MiB)");
  add_size(app, "--limit-rate", options.limit_rate, "Bytes a second, for all files together");
  app.add_option("--state-dir", state_dir, "Where resume state is kept")->type_name("DIR");
  app.add_option("--retries", options.retries, "Further tries in a row without progress (8)")
      ->check(CLI::Range(0, 1'000'000));
  app.add_flag("--overwrite", options.overwrite, "Replace a different file of the same name");
  app.add_flag("--quiet", options.quiet, "Print only errors and finished files");
  app.add_flag("--json", options.json, "Print each finished file as a line of JSON");
  try {
    app.parse(argc, argv);
    if (options.files.size() < 2) throw CLI::ValidationError{"give at least one FILE and a DEST"};
    options.destination = options.files.back();
    options.files.pop_back();
    options.state_dir = state_dir.empty() ? default_state_dir() : std::filesystem::path{state_dir};
    return options;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace upload
