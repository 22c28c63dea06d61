// activo-jobs: a queue of uploads, which any number of processes work off together.
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <activo/mq/partitioned_broker.hpp>
#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>
#include <nlohmann/json.hpp>

#include "job.hpp"
#include "text.hpp"
#include "work.hpp"

namespace jobs {
namespace {

namespace fs = std::filesystem;

std::shared_ptr<mq::Broker> broker_at(const std::string& place, QueueFiles& files) {
  // As in "host=db password=...", which must not become the name of a file.
  const std::size_t key_end = place.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
  const bool has_keywords = key_end < place.size() && place[key_end] == '=';
  if (has_keywords || upload::is_address(place)) return std::make_shared<mq::PostgresBroker>(place);
  auto broker = std::make_shared<mq::SqliteBroker>(place);
  files.add(place);
  return broker;
}

mq::Queue open_queue(const std::vector<std::string>& places, int lock_seconds, QueueFiles& files) {
  mq::QueueOptions options;
  options.lock_duration = std::chrono::seconds{lock_seconds};
  options.max_deliveries = 5;
  std::vector<std::shared_ptr<mq::Broker>> brokers;
  brokers.reserve(places.size());
  for (const std::string& place : places) brokers.push_back(broker_at(place, files));
  if (brokers.size() == 1) return brokers.front()->open("uploads", options);
  return mq::PartitionedBroker{brokers}.open("uploads", options);
}

int add(const mq::Queue& queue, const QueueFiles& own, const upload::Options& options) {
  upload::destination_of(options);  // Throws if it is no use.
  std::string destination = options.destination;
  if (!upload::is_address(destination)) {
    destination = fs::absolute(destination).string();
  } else if (const std::size_t host = destination.find("://") + 3;
             destination.find('@') < destination.find('/', host)) {
    throw std::runtime_error{
        "a login in the address would be stored; give work a --header instead"};
  }
  int exit_code = 0;
  for (const std::string& file : options.files) {
    try {
      own.check({file, destination});
      const upload::Source readable{file};
      queue.send(Job{fs::absolute(file).string(), destination, options.overwrite}.to_message());
    } catch (const std::exception& error) {
      std::cerr << "activo-jobs: " << upload::printable(file + ": " + error.what()) << '\n';
      exit_code = 1;
    }
  }
  return exit_code;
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
    std::cout << upload::printable(letter.message.body + ": " + why) << '\n';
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

int run(int argc, char** argv) {
  std::vector<std::string> places{"jobs.db"};
  int lock_seconds = 60;
  upload::Options adding;
  WorkOptions working;
  bool json = false;

  CLI::App app{"Queues uploads, which any number of `work` processes compete for.", "activo-jobs"};
  app.require_subcommand(1);
  app.add_option("--broker", places,
                 "A queue file (jobs.db) or PostgreSQL address. Repeat it to partition")
      ->allow_extra_args(false);
  app.add_option("--lock-seconds", lock_seconds,
                 "For a new queue: how long a dead worker keeps a job (60)")
      ->check(CLI::Range(1, 86400));
  CLI::App& to_add = *app.add_subcommand("add", "FILE... DEST: queue uploads")->allow_extras();
  to_add.add_flag("--overwrite", adding.overwrite, "Replace a different file of the same name");
  CLI::App& to_work = *app.add_subcommand("work", "Do queued uploads, and print where each went");
  to_work
      .add_option_function<std::string>(
          "--workers", [&](const std::string& text) { set_workers(text, working); },
          "Uploads at once, by the backlog (1:4)")
      ->type_name("MIN:MAX");
  to_work.add_flag("--until-empty", working.until_empty, "Exit once no job is left");
  upload::add_transfer_options(to_work, working.transfer);
  CLI::App& to_count = *app.add_subcommand("status", "Show the backlog and the oldest job's age");
  to_count.add_flag("--json", json, "As one line of JSON");
  const CLI::App& to_list = *app.add_subcommand("dead", "List the jobs that kept failing");
  app.add_subcommand("retry", "Queue those jobs again");
  try {
    app.parse(argc, argv);
    if (to_add) upload::take_paths(to_add.remaining(), adding);
  } catch (const CLI::ExtrasError&) {
    // CLI11 would repeat them all, and one may hold a password.
    const std::string first = app.remaining(true).at(0);
    app.exit(CLI::ValidationError{first.rfind('-', 0) == 0
                                      ? "there is no option " + first.substr(0, first.find('=')) +
                                            " in that place"
                                      : "there is an argument too many"});
    return 2;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  QueueFiles own;
  if (to_work) {
    const upload::Signals signals;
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
    std::cerr << "activo-jobs: " << upload::printable(error.what()) << '\n';
    return 1;
  }
}
