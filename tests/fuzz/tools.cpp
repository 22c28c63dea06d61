// The list of a tree's files, and a job of activo-jobs, as the tools read them back.
#include <activo/upload.hpp>

#include "fuzz/fuzz.hpp"
#include "jobs/job.hpp"
#include "upload/tree_lists.hpp"

namespace fuzz {

// Whatever a list names, it is read or refused as too new, and no file is harmed on its word.
void tree_list(const std::string& text) {
  const Scratch& scratch = files().scratch;
  fs::create_directory(scratch / "tree");
  tool::Options options;
  options.files = {scratch / "tree"};
  options.destination = scratch / "dest";
  options.settings.state_dir = scratch / "lists";
  options.recursive = options.abort = true;
  const tool::Plan plan{options};
  const auto ignore = [](const std::string&) {};
  static const std::string list = [&] {
    tool::TreeLists{options, plan}.save(ignore);
    return "lists/" + entries_of(scratch / "lists").at(0).filename().string();
  }();
  files().make(list, text);
  const std::string bystander = files().make("dest/bystander", "kept");
  try {
    activo::Scheduler idle{activo::manual};
    const activo::upload::Uploader uploader{idle, options.settings};
    tool::TreeLists{options, plan}.discard_deleted(uploader, ignore, ignore);
  } catch (const std::runtime_error& error) {
    PROMISE(std::string{error.what()}.find("newer release") != npos);
  }
  PROMISE(fs::exists(bystander) && fs::exists(scratch / "source"));
}

// '|' parts the body from the properties' names and values. A job that is accepted is stored again
// as the same job, in a version that no older worker could misread.
void job(const std::string& text) {
  const Words parts = split(text, '|');
  activo::mq::Message message{parts.empty() ? "" : parts[0]};
  for (std::size_t i = 2; i < parts.size(); i += 2) message.properties[parts[i - 1]] = parts[i];
  jobs::Job read;
  try {
    read = jobs::Job::from(message);
  } catch (const std::runtime_error&) {
    return;
  }
  const activo::mq::Message stored = read.to_message();
  const jobs::Job again = jobs::Job::from(stored);
  PROMISE(again.file == read.file && again.destination == read.destination &&
          again.name == read.name && again.overwrite == read.overwrite &&
          again.keep_time == read.keep_time);
  PROMISE(stored.properties.at("version") == "2" || (read.name.empty() && !read.keep_time));
}

}  // namespace fuzz
