// The --broker option, and parsing a command line without printing a password that it may hold.
// Both activo-queue and activo-jobs use this file.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <activo/mq/partitioned_broker.hpp>
#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "missing_values.hpp"
#include "tool.hpp"

namespace queue_tool {

inline void add_broker_option(CLI::App& app, std::vector<std::string>& places) {
  places = {"jobs.db"};
  const auto take = [&places](const std::vector<std::string>& given) {
    if (std::set(given.begin(), given.end()).size() < given.size())
      throw CLI::ValidationError{"--broker", "the same one was given twice"};
    places = given;
  };
  app.add_option_function<std::vector<std::string>>(
         "--broker", take, "A queue file (jobs.db) or PostgreSQL address. Repeat it to partition")
      ->allow_extra_args(false);
}

// A server is a URI, or a string like "host=db password=...", which must not become the name of a
// file.
inline bool is_server(const std::string& place) {
  const std::size_t key_end = place.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
  return (key_end < place.size() && place[key_end] == '=') ||
         place.find("://") != std::string::npos;
}

inline std::shared_ptr<activo::mq::Broker> broker_at(const std::vector<std::string>& places,
                                                     const activo::mq::SqliteOptions& options) {
  std::vector<std::shared_ptr<activo::mq::Broker>> brokers;
  for (const std::string& place : places) {
    if (is_server(place)) {
      brokers.push_back(std::make_shared<activo::mq::PostgresBroker>(place));
    } else {
      brokers.push_back(std::make_shared<activo::mq::SqliteBroker>(place, options));
    }
  }
  if (brokers.size() == 1) return brokers.front();
  return std::make_shared<activo::mq::PartitionedBroker>(brokers);
}

// Parses the command line, and then runs `check()`, which may throw CLI11's errors too. Returns the
// exit code if the program is to end here.
inline std::optional<int> exit_code_of_parsing(
    CLI::App& app, int argc, char** argv, const std::function<void()>& check = [] {}) {
  app.set_version_flag("--version", tool::version());
  try {
    tool::refuse_missing_values(app, {argv, argv + argc});
    app.parse(argc, argv);
    check();
    return std::nullopt;
  } catch (const CLI::ExtrasError&) {
    // CLI11 would print all the extra arguments, and one of them may hold a password.
    const std::string first = app.remaining(true).at(0);
    app.exit(CLI::ValidationError{
        first.rfind('-', 0) == 0
            ? "there is no option " + first.substr(0, first.find('=')) +
                  " in that place; see the command's --help"
            : "there is an argument too many; a queue file or a server goes after --broker"});
    return 2;
  } catch (const CLI::RequiredError& error) {
    std::string commands;
    for (const CLI::App* command : app.get_subcommands({})) commands += ' ' + command->get_name();
    if (!app.get_subcommands().empty()) return app.exit(error), 2;
    return app.exit(CLI::ValidationError{"give one of these commands:" + commands}), 2;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace queue_tool
