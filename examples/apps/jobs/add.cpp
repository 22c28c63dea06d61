#include "add.hpp"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "job.hpp"
#include "plan.hpp"
#include "tree.hpp"
#include "upload_library/url.hpp"

namespace jobs {
namespace {

std::string destination_to_store(const std::string& given) {
  tool::upload::check_destination(given);
  if (!tool::is_address(given)) return std::filesystem::absolute(given).string();
  if (!tool::Url{given}.has_login()) return given;
  throw std::runtime_error{
      "a login in the address would be stored; give work --header and --headers-for instead"};
}

// Jobs that replace the same file share a session, so that the one added last is done last.
mq::Message message_for(const Job& job) {
  mq::Message message = job.to_message();
  if (!job.overwrite || tool::is_address(job.destination)) return message;
  constexpr std::size_t longest_session = 1024;
  const std::string place = tool::lower_case(
      (std::filesystem::canonical(job.destination) / job.name_there()).lexically_normal());
  message.session = place.substr(place.size() - std::min(place.size(), longest_session));
  return message;
}

void say(const std::string& text) { std::cerr << "activo-jobs: " + tool::printable(text) + '\n'; }

// Sends the messages, and leaves `messages` empty.
void send_together(const mq::Queue& queue, std::vector<mq::Message>& messages) {
  if (messages.empty()) return;
  const std::string first = messages.front().body;
  try {
    queue.send(std::exchange(messages, {}));
  } catch (const std::exception& error) {
    throw std::runtime_error{"cannot queue " + first + " and the files after it: " + error.what()};
  }
}

}  // namespace

int add(const mq::Queue& queue, const QueueFiles& own, const tool::Options& options) {
  const std::string destination = destination_to_store(options.destination);
  tool::Plan plan{options};
  if (!tool::is_address(destination)) {
    tool::make_folders(plan, destination);
    tool::finish_folders(plan, destination);
  }
  for (const std::string& note : plan.notes) say(note);
  for (const std::string& error : plan.errors) say(error);
  bool has_failed = !plan.errors.empty();
  // A transaction for each job would make a large tree slow. But a queue with a limit refuses a
  // whole batch, even if it has room for a part.
  const std::size_t jobs_at_once = queue.options().max_length == 0 ? 500 : 1;
  std::vector<mq::Message> messages;
  for (const tool::Plan::File& file : plan.files) {
    const tool::upload::Options transfer = tool::options_for(file, options);
    try {
      if (file.folder && file.folder->is_of_tree && own.holds(file.path())) {
        say(file.path() + ": passed over, as it is one of the queue's own files");
        continue;
      }
      const Job job{std::filesystem::absolute(file.path()), destination, transfer.overwrite,
                    transfer.name, transfer.keep_time};
      own.check(job);
      tool::upload::check_file(job.file);
      messages.push_back(message_for(job));
    } catch (const std::exception& error) {
      say(file.path() + ": " + error.what());
      has_failed = true;
    }
    if (messages.size() == jobs_at_once) send_together(queue, messages);
  }
  send_together(queue, messages);
  return has_failed ? 1 : 0;
}

}  // namespace jobs
