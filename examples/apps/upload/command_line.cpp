#include "command_line.hpp"

#include <stdexcept>

#include <CLI/CLI.hpp>

#include "missing_values.hpp"

namespace tool {
namespace {

// Runs `take`, and reports any exception from it as a usage error of the option `name`.
template <class Take>
void blame(const std::string& name, Take take) {
  try {
    take();
  } catch (const std::exception& error) {
    throw CLI::ValidationError{name, printable(error.what())};
  }
}

void check_name(const Options& options) {
  if (options.files.size() != 1) throw std::invalid_argument{"it needs exactly one FILE"};
  const std::string& name = options.transfer.name;
  if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos) {
    throw std::invalid_argument{"it must be a file's name, with no slash"};
  }
}

}  // namespace

std::variant<Options, int> parse_command_line(int argc, const char* const* argv) {
  Options options;
  std::string state_dir;
  CLI::App app{
      "activo-upload [OPTIONS] FILE... DEST\n\n"
      "Uploads files or trees to a folder, or to a tus server at an http:// or https:// address.\n"
      "Run the same command again to resume.",
      "activo-upload"};
  app.footer("In a terminal, space pauses and resumes. Ctrl-C stops, and keeps the progress.");
  app.set_version_flag("--version", version());
  app.allow_extras();
  add_file_options(app, options);
  const CLI::Option* const renames =
      app.add_option("--name", options.transfer.name, "Another name for the one FILE")
          ->type_name("NAME")
          ->excludes("--relative");
  app.add_flag("--remember", options.settings.keep_records,
               "Keep what has arrived, and send only files that are new or changed");
  add_transfer_options(app, options);
  app.add_option("--state-dir", state_dir, "Where resume state is kept")->type_name("DIR");
  const CLI::Option* const parallel =
      app.add_option("--parallel", options.parallel, "Files to send at once (1, or 4 to a server)")
          ->check(CLI::Range(1, 64));
  app.add_option("--trace", options.trace, "Write a trace of the worker, for Perfetto")
      ->type_name("FILE");
  app.add_flag("--abort", options.abort, "Discard the unfinished uploads of these files");
  app.add_flag("--quiet", options.quiet, "Print only errors and finished files");
  app.add_flag("--json", options.json, "Print each finished file as a line of JSON");
  try {
    refuse_missing_values(app, {argv, argv + argc});
    app.parse(argc, argv);
    take_paths(app.remaining(), options);
    if (parallel->empty() && is_address(options.destination))
      options.parallel = options.closing = 4;
    if (!renames->empty()) blame("--name", [&] { check_name(options); });
    blame("--state-dir", [&] {
      options.settings.state_dir =
          state_dir.empty() ? upload::default_state_dir() : fs::path{state_dir};
    });
    return options;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace tool
