#include "command_line.hpp"

#include <iterator>
#include <stdexcept>

#include <CLI/CLI.hpp>

#include "missing_values.hpp"
#include "text_file.hpp"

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
  std::string list;
  bool ends_with_null = false;
  CLI::App app{
      "activo-upload [OPTIONS] FILE... DEST\n\n"
      "Uploads files or trees to a folder, or to a tus server at an http:// or https:// address.\n"
      "Run the same command again to resume.",
      "activo-upload"};
  app.footer("In a terminal, space pauses and resumes. Ctrl-C stops, and keeps the progress.");
  app.set_version_flag("--version", version());
  app.allow_extras();
  app.add_flag("-r,--recursive", options.recursive, "Upload folders, with all that they hold");
  CLI::Option* const from_list =
      app.add_option("--files-from", list, "Also upload the files listed here, or on stdin for -")
          ->type_name("LIST");
  app.add_flag("--null", ends_with_null, "A zero byte ends each listed name, as from find -print0")
      ->needs(from_list);
  const CLI::Option* const renames =
      app.add_option("--name", options.transfer.name, "Another name for the one FILE")
          ->type_name("NAME");
  add_transfer_options(app, options);
  app.add_option("--state-dir", state_dir, "Where resume state is kept")->type_name("DIR");
  app.add_option("--parallel", options.parallel, "Files to send at once (1)")
      ->check(CLI::Range(1, 64));

  app.add_option("--trace", options.trace, "Write a trace of the worker, for Perfetto")
      ->type_name("FILE");
  app.add_flag("--abort", options.abort, "Discard the unfinished uploads of these files");
  app.add_flag("--overwrite", options.transfer.overwrite,
               "Replace a different file of the same name");
  app.add_flag("--quiet", options.quiet, "Print only errors and finished files");
  app.add_flag("--json", options.json, "Print each finished file as a line of JSON");
  try {
    refuse_missing_values(app, {argv, argv + argc});
    app.parse(argc, argv);
    take_paths(app.remaining(), options, from_list->empty());
    blame("--files-from", [&] {
      if (from_list->empty()) return;
      std::vector<std::string> listed = read_file_list(list, ends_with_null);
      std::move(listed.begin(), listed.end(), std::back_inserter(options.files));
    });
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
