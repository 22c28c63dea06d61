#include "command_line.hpp"

#include <cstdlib>

#include <CLI/CLI.hpp>

namespace upload {
namespace {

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
  CLI::App app{
      "activo-upload [OPTIONS] FILE... DEST\n\n"
      "Uploads files to a folder, or to a tus server at an http:// or https:// address.\n"
      "Run the same command again to resume.",
      "activo-upload"};
  app.footer("In a terminal, space pauses and resumes. Ctrl-C stops, and keeps the progress.");
  app.allow_extras();
  add_transfer_options(app, options);
  app.add_option("--state-dir", state_dir, "Where resume state is kept")->type_name("DIR");
  app.add_option("--parallel", options.parallel, "Files to send at once (1)")
      ->check(CLI::Range(1, 64));

  app.add_option("--trace", options.trace, "Write a trace of the worker, for Perfetto")
      ->type_name("FILE");
  app.add_flag("--abort", options.abort, "Discard the unfinished uploads of these files");
  app.add_flag("--overwrite", options.overwrite, "Replace a different file of the same name");
  app.add_flag("--quiet", options.quiet, "Print only errors and finished files");
  app.add_flag("--json", options.json, "Print each finished file as a line of JSON");
  try {
    app.parse(argc, argv);
    take_paths(app.remaining(), options);
    options.state_dir = state_dir.empty() ? default_state_dir() : std::filesystem::path{state_dir};
    return options;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace upload
