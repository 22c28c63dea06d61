// activo-jobs: a queue of uploads, which any number of processes work off together.
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "add.hpp"
#include "broker_option.hpp"
#include "job.hpp"
#include "tool.hpp"
#include "upload_library/url.hpp"
#include "work.hpp"

namespace jobs {
namespace {

mq::Queue open_queue(const std::vector<std::string>& places, int lock_seconds, QueueFiles& files) {
  mq::QueueOptions options;
  options.lock_duration = std::chrono::seconds{lock_seconds};
  options.max_deliveries = 5;
  const std::shared_ptr<mq::Broker> broker = queue_tool::broker_at(places, {});
  for (const std::string& place : places) {
    if (!queue_tool::is_server(place)) files.add(place);
  }
  return broker->open("uploads", options);
}

void print_status(const mq::Counts& counts, bool json) {
  const nlohmann::ordered_json status{
      {"backlog", counts.ready + counts.scheduled},
      {"ready", counts.ready},
      {"locked", counts.locked},
      {"scheduled", counts.scheduled},
      {"dead", counts.dead},
      {"oldest_age_seconds", std::chrono::duration<double>{counts.oldest_age}.count()}};
  if (json) {
    std::cout << status << '\n';
  } else {
    for (const auto& item : status.items()) std::cout << item.key() << ": " << item.value() << '\n';
  }
}

void print_dead(const mq::Queue& queue) {
  for (const mq::DeadLetter& letter : queue.dead_letters(queue.counts().dead)) {
    const bool has_error = !letter.last_error.empty() && letter.reason != mq::reason_damaged;
    const std::string why = has_error ? letter.last_error : letter.reason;
    std::cout << tool::printable(letter.message.body + ": " + why) << '\n';
  }
}

void set_workers(const std::string& text, WorkOptions& options) {
  const std::size_t colon = text.find(':');
  if (!CLI::detail::lexical_cast(text.substr(0, colon), options.min_workers) ||
      !CLI::detail::lexical_cast(text.substr(colon + 1), options.max_workers) ||
      options.min_workers < 1 || options.min_workers > options.max_workers ||
      options.max_workers > 64) {
    throw CLI::ValidationError{"--workers", "write N or MIN:MAX, from 1 to 64"};
  }
}

// No error repeats an address, since that may hold a secret.
void set_header_origins(const std::vector<std::string>& addresses, WorkOptions& options) {
  for (const std::string& address : addresses) {
    const tool::Url url{address};
    if (!url.is_http() || url.has_login()) {
      throw CLI::ValidationError{"--headers-for",
                                 "it must be an http:// or https:// address, with no login"};
    }
    options.header_origins.insert(url.origin());
  }
}

void add_seconds(CLI::App& app, const std::string& name, double& seconds, double least,
                 const std::string& help) {
  const auto take = [name, least, &seconds](double given) {
    if (!(given >= least && given <= 1e9))
      throw CLI::ValidationError{
          name, "it must be from " + nlohmann::json(least).dump() + " to 1000000000"};
    seconds = given;
  };
  app.add_option_function<double>(name, take, help)->type_name("SECONDS");
}

int run(int argc, char** argv) {
  std::vector<std::string> places;
  int lock_seconds = 60;
  tool::Options adding;
  WorkOptions working;
  bool json = false;

  CLI::App app{"Queues uploads, which any number of `work` processes compete for.", "activo-jobs"};
  app.require_subcommand(1);
  queue_tool::add_broker_option(app, places);
  app.add_option("--lock-seconds", lock_seconds,
                 "For a new queue: how long a dead worker keeps a job (60)")
      ->check(CLI::Range(1, 86400));
  CLI::App& to_add = *app.add_subcommand("add", "FILE... DEST: queue uploads")->allow_extras();
  tool::add_file_options(to_add, adding);
  CLI::App& to_work = *app.add_subcommand("work", "Do queued uploads, and print where each went");
  to_work
      .add_option_function<std::string>(
          "--workers", [&](const std::string& text) { set_workers(text, working); },
          "Uploads at once, by the backlog (1:4)")
      ->type_name("MIN:MAX");
  to_work.add_flag("--until-empty", working.until_empty, "Exit once no job is left");
  to_work.add_flag("--json", working.sending.json, "Print each finished file as a line of JSON");
  add_seconds(to_work, "--patience", working.patience, 0,
              "How long a job waits for a destination that is away (3600)");
  add_seconds(to_work, "--longest-delay", working.longest_delay, 0.01,
              "The most time between its tries meanwhile (60)");
  tool::add_transfer_options(to_work, working.sending);
  to_work
      .add_option_function<std::vector<std::string>>(
          "--headers-for",
          [&](const std::vector<std::string>& addresses) {
            set_header_origins(addresses, working);
          },
          "A server that gets the headers. Repeat it for more")
      ->type_name("URL")
      ->allow_extra_args(false);
  CLI::App& to_count = *app.add_subcommand("status", "Show the backlog and the oldest job's age");
  to_count.add_flag("--json", json, "As one line of JSON");
  const CLI::App& to_list = *app.add_subcommand("dead", "List the jobs that kept failing");
  app.add_subcommand("retry", "Queue those jobs again");
  const auto check = [&] {
    if (to_add) tool::take_paths(to_add.remaining(), adding);
    if (!working.sending.headers.empty() && working.header_origins.empty()) {
      throw CLI::ValidationError{
          "--header", "add --headers-for URL for each server that is to get the headers"};
    }
  };
  if (const auto code = queue_tool::exit_code_of_parsing(app, argc, argv, check)) return *code;

  QueueFiles own;
  if (to_work) {
    const tool::Signals signals;
    return work(open_queue(places, lock_seconds, own), own, working, signals);
  }
  const mq::Queue queue = open_queue(places, lock_seconds, own);
  if (to_add) return add(queue, own, adding);
  if (to_count) {
    print_status(queue.counts(), json);
  } else if (to_list) {
    print_dead(queue);
  } else {
    std::cout << "queued again: " << queue.requeue_dead_letters() << '\n';
  }
  if (!std::cout.flush()) throw std::runtime_error{"cannot write to the standard output"};
  return 0;
}

}  // namespace
}  // namespace jobs

int main(int argc, char** argv) {
  try {
    return jobs::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "activo-jobs: " << tool::printable(error.what()) << '\n';
    return 1;
  }
}
