// activo-queue: looks into the queues of any broker, and changes them. This is its command line.
#include <algorithm>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <limits>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include <activo/mq/memory_broker.hpp>

#include "broker_option.hpp"
#include "commands.hpp"
#include "tool.hpp"

namespace queue_tool {
namespace {

// Reads a decimal number. CLI11 would read "010" as octal, and so remove another message than was
// meant.
template <class Number>
Number number_in(const std::string& what, const std::string& text, Number least,
                 Number most = std::numeric_limits<Number>::max()) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && end == text.data() + text.size() && number >= least && number <= most)
    return number;
  std::ostringstream rule;
  rule << std::setprecision(10) << "it must be a plain number, at least " << least;
  if (most < std::numeric_limits<Number>::max()) rule << " and at most " << most;
  throw CLI::ValidationError{what, rule.str()};
}

class CommandLine {
 public:
  using Command = void (*)(mq::Broker&, const Request&);

  CommandLine() {
    app.require_subcommand(1);
    app.fallthrough();
    add_broker_option(app, places);
    add("list", "Print the names of the queues", list);
    add_stats(add("stats", "Count the messages of some queues, or of all", stats));
    add_send(on_queue("send", "Send one message", send));
    add_peek(on_queue("peek", "Show messages, without locking them", peek));
    add_numbers(on_queue("remove", "Remove messages, in any state", remove))->required();
    add_requeue(on_queue("requeue", "Send dead letters again", requeue));
    add_release(on_queue("release", "Take locked messages from their holders, uncounted", release));
    on_queue("pause", "Deliver no more messages, to any process", pause);
    on_queue("resume", "Deliver messages again", resume);
    add_schedules(on_queue("schedules", "Show the schedules, or cancel one", schedules));
    add_state(asking(on_queue("purge", "Remove all messages in one state", purge)))->required();
    add_set(on_queue("set", "Print a queue's options, and change those that are given", set));
    asking(on_queue("delete", "Delete a queue with its messages", delete_queue));
  }

  CLI::App app{"Looks into activo's queues, and changes them.", "activo-queue"};
  std::vector<std::string> places;
  Request request;
  Command command = nullptr;

 private:
  using Millis = std::chrono::milliseconds;

  CLI::App& add(const std::string& name, const std::string& help, Command run) {
    return *app.add_subcommand(name, help)->preparse_callback([this, run](std::size_t) {
      command = run;
    });
  }

  CLI::App& on_queue(const std::string& name, const std::string& help, Command run) {
    CLI::App& added = add(name, help, run);
    added.add_option("QUEUE", request.queue, "The queue's name")->required();
    return added;
  }

  CLI::App& asking(CLI::App& to) {
    to.add_flag("-y,--yes", request.yes, "Do not ask first");
    return to;
  }

  static CLI::Option* add_text(CLI::App& to, const std::string& name, const std::string& help,
                               const std::function<void(const std::string&)>& take) {
    return to.add_option_function<std::string>(name, take, help);
  }

  template <class Number, class Take>
  static CLI::Option* add_number(CLI::App& to, const std::string& name, const std::string& help,
                                 Number least, Take take) {
    return add_text(to, name, help,
                    [=](const std::string& text) { take(number_in(name, text, least)); })
        ->type_name("N");
  }

  template <class Take>
  static void add_seconds(CLI::App& to, const std::string& name, const std::string& help, Take take,
                          double least = 0) {
    add_text(to, name, help, [=](const std::string& text) {
      const double seconds = number_in(name, text, least, 100.0 * 365 * 86400);
      // Less than a millisecond must not become zero, which means none.
      take(std::max(std::chrono::round<Millis>(std::chrono::duration<double>{seconds}),
                    Millis{seconds > 0 ? 1 : 0}));
    })->type_name("SECONDS");
  }

  CLI::Option* add_json(CLI::App& to) {
    return to.add_flag_callback(
        "--json", [this] { request.form = Form::json; },
        "As one line of JSON, with every field whole");
  }

  CLI::Option* add_state(CLI::App& to) {
    return add_text(to, "--state", "ready, scheduled, locked, dead or completed",
                    [this](const std::string& name) {
                      if (states.count(name) == 0)
                        throw CLI::ValidationError{
                            "--state", "it must be ready, scheduled, locked, dead or completed"};
                      request.state = states.at(name);
                    })
        ->type_name("STATE");
  }

  CLI::Option* add_numbers(CLI::App& to) {
    const auto take = [this](const std::vector<std::string>& words) {
      for (const std::string& word : words)
        request.numbers.push_back(number_in<std::int64_t>("NUMBER", word, 1));
    };
    return to.add_option_function<std::vector<std::string>>("NUMBER", take, "As `peek` shows them")
        ->type_name("N");
  }

  void add_stats(CLI::App& to) {
    to.add_option("QUEUE", request.queues, "Their names");
    to.add_flag_callback(
          "--prometheus", [this] { request.form = Form::prometheus; }, "As metrics for Prometheus")
        ->excludes(add_json(to));
  }

  void add_send(CLI::App& to) {
    mq::Message& message = request.message;
    add_text(to, "BODY", "Without this or --file, it is read from stdin",
             [this](const std::string& text) { request.body = text; })
        ->excludes(add_text(to, "--file", "A file with the body",
                            [this](const std::string& path) { request.file = path; }));
    to.add_option("--id", message.id, "A second message with this id is dropped");
    to.add_option("--session", message.session, "Those of one session go in order");
    add_number(to, "--priority", "The highest goes first (0)", std::numeric_limits<int>::min(),
               [&](int priority) { message.priority = activo::Priority{priority}; });
    add_seconds(to, "--delay", "Not delivered before then",
                [&](Millis span) { message.delay = span; });
    add_seconds(to, "--time-to-live", "Dead if it still waits then",
                [&](Millis span) { message.time_to_live = span; });
    const auto take = [&](const std::vector<std::string>& pairs) {
      for (const std::string& pair : pairs) {
        const std::size_t equals = pair.find('=');
        if (equals == std::string::npos)
          throw CLI::ValidationError{"--property", "write KEY=VALUE"};
        message.properties[pair.substr(0, equals)] = pair.substr(equals + 1);
      }
    };
    to.add_option_function<std::vector<std::string>>("--property", take, "It may be repeated")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  CLI::Option* add_id(CLI::App& to, const std::string& help) {
    return add_text(to, "--id", help, [this](const std::string& id) { request.id = id; });
  }

  CLI::Option* add_error(CLI::App& to) {
    return add_text(to, "--error", "Those with exactly this text within their last error or reason",
                    [this](const std::string& text) { request.error = text; });
  }

  void require_one_of(CLI::App& to, const std::string& names,
                      const std::vector<CLI::Option*>& ways) {
    to.callback([this, names, ways] {
      if (std::count_if(ways.begin(), ways.end(),
                        [](const CLI::Option* way) { return way->count() > 0; }) != 1)
        throw CLI::ValidationError{"give one of " + names};
      // An unset variable in a script must not pick every message.
      if (request.id == "" || request.error == "")
        throw CLI::ValidationError{"--id and --error must not be empty"};
    });
  }

  void add_peek(CLI::App& to) {
    CLI::Option* const numbers = add_numbers(to);
    CLI::Option* const id = add_id(to, "Only the message with this id")->excludes(numbers);
    for (CLI::Option* filter :
         {add_state(to), add_error(to),
          add_number(to, "--max", "The most to show (20)", std::size_t{1},
                     [this](std::size_t max) { request.max = max; }),
          add_number(to, "--after", "Only higher numbers", std::int64_t{0},
                     [this](std::int64_t after) { request.after = after; })}) {
      filter->excludes(numbers, id);
    }
    add_json(to);
  }

  void add_requeue(CLI::App& to) {
    require_one_of(to, "NUMBER, --id, --error and --all",
                   {add_numbers(to), add_id(to, "Those with this id"), add_error(to),
                    to.add_flag("--all", request.all, "All of them")});
  }

  void add_release(CLI::App& to) {
    require_one_of(to, "NUMBER and --id", {add_numbers(to), add_id(to, "Those with this id")});
  }

  void add_schedules(CLI::App& to) {
    add_text(to, "--cancel", "Delete the schedule with this name",
             [this](const std::string& name) { request.cancelled = name; })
        ->type_name("NAME")
        ->excludes(add_json(to));
  }

  template <class Field>
  auto changing(Field mq::QueueOptions::*field) {
    return [this, field](const Field& value) {
      request.changes.emplace_back(
          [field, value](mq::QueueOptions& options) { options.*field = value; });
    };
  }

  void add_set(CLI::App& to) {
    using Options = mq::QueueOptions;
    to.add_flag("--shared", request.shared, "The file may be an application's own database")
        ->needs(to.add_flag("--create", request.create,
                            "Create the queue, and its file or tables, if missing"));
    add_seconds(to, "--lock-seconds", "How long a dead worker keeps a message",
                changing(&Options::lock_duration), 0.001);
    add_number(to, "--max-deliveries", "After so many, a message is dead", 1,
               changing(&Options::max_deliveries));
    add_number(to, "--max-length", "0 is no limit", std::size_t{0}, changing(&Options::max_length));
    add_number(to, "--max-body-size", "In bytes", std::size_t{0},
               changing(&Options::max_body_size));
    add_seconds(to, "--duplicate-seconds", "How long an id is remembered",
                changing(&Options::duplicate_window));
    add_number(to, "--max-locked", "The most at work at once; 0 is no limit", std::size_t{0},
               changing(&Options::max_locked));
    add_number(to, "--rate-limit", "The most deliveries in --rate-seconds; 0 is no limit",
               std::size_t{0}, changing(&Options::rate_limit));
    add_seconds(to, "--rate-seconds", "The period of the rate limit",
                changing(&Options::rate_period), 0.001);
    add_seconds(to, "--keep-completed-seconds", "How long a completed message stays",
                changing(&Options::keep_completed));
    add_text(to, "--label", "Any text", changing(&Options::label));
  }
};

int run(int argc, char** argv) {
  CommandLine line;
  if (const auto code = exit_code_of_parsing(line.app, argc, argv)) return *code;
  // A name or an option that is refused must not leave a new file behind.
  if (line.request.create) mq::MemoryBroker{}.open(line.request.queue, line.request.changed({}));
  if (!line.request.create && line.app.count("--broker") == 0 &&
      !std::filesystem::exists(line.places.at(0)))
    throw std::runtime_error{
        "there is no jobs.db here; name a queue file or a server with --broker"};
  const mq::SqliteOptions options{line.request.shared, !line.request.create};
  line.command(*broker_at(line.places, options), line.request);
  if (!std::cout.flush()) throw std::runtime_error{"cannot write to the standard output"};
  return 0;
}

}  // namespace
}  // namespace queue_tool

int main(int argc, char** argv) {
  try {
    return queue_tool::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "activo-queue: " << tool::printable(error.what()) << '\n';
    return 1;
  }
}
