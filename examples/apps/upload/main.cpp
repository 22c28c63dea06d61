// activo-upload: files and trees to a folder or a tus server.
#include <exception>
#include <iostream>
#include <string>

#include "batch.hpp"
#include "command_line.hpp"
#include "tree_lists.hpp"

namespace tool {
namespace {

// Returns the exit code.
int abort_all(const Options& options, const Plan& plan) {
  activo::Scheduler idle{activo::manual};
  const upload::Uploader uploader{idle, options.settings};
  Status status{options};
  int exit_code = 0;
  for (const std::string& error : plan.errors) status.error(error);
  TreeLists lists{options, plan};
  if (!lists.discard_deleted(
          uploader, [&](const std::string& text) { status.note(text); },
          [&](const std::string& text) { status.error(text); }))
    exit_code = 1;
  for (const Plan::File& file : plan.files) {
    upload::Options transfer = options_for(file, options);
    transfer.on_note = [&](const std::string& text) { status.note(file.path() + ": " + text); };
    try {
      if (uploader.discard(file.path(), options.destination, transfer)) {
        transfer.on_note("aborted");
      } else if (!file.folder) {
        transfer.on_note("there is no unfinished upload");
      }
    } catch (const std::exception& error) {
      status.error(file.path() + ": " + with_advice(error));
      exit_code = 1;
    }
  }
  if (exit_code == 0) lists.remove();
  return exit_code;
}

int run(const Options& options) {
  upload::check_destination(options.destination);
  Plan plan{options};
  if (options.abort) return abort_all(options, plan);
  const std::size_t most_small = make_room_for_small_files(options);
  const Signals signals;
  return Batch{options, plan, most_small, signals}.run();
}

}  // namespace
}  // namespace tool

int main(int argc, char** argv) {
  try {
    const auto parsed = tool::parse_command_line(argc, argv);
    if (const int* const exit_code = std::get_if<int>(&parsed)) return *exit_code;
    return tool::run(std::get<tool::Options>(parsed));
  } catch (const std::exception& error) {
    std::cerr << "activo-upload: " << tool::printable(error.what()) << '\n';
    return 1;
  }
}
