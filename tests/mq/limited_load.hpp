// Four worker processes on a queue with a rate limit, max_locked and kept results. They are killed
// at random, and the queue is paused now and then. A trigger records each claim and each
// completion as the database makes it, so the checks need no slack for a slow worker.
#pragma once

#include <array>
#include <random>
#include <set>

#include <activo/mq/conformance.hpp>

#include "conform.hpp"
#include "support/process.hpp"
#include "user_connection.hpp"

class LimitedLoad {
 public:
  explicit LimitedLoad(std::string place)
      : place_(std::move(place)), queue_(broker_at(place_)->open("q", options())) {
    database_.run(
        "CREATE TABLE claims (at int8, locks int8, paused bool); CREATE TABLE ends (number int8)");
    const std::string claim = R"(INSERT INTO claims SELECT NEW.locked,
      (SELECT count(*) FROM activo_messages WHERE stage = 1), paused FROM activo_queues;)";
    add_trigger("claimed", "OLD.stage <> 1 AND NEW.stage = 1", claim);
    add_trigger("ended", "NEW.stage = 7", "INSERT INTO ends VALUES (NEW.number);");
  }

  void run() {
    std::vector<mq::Message> messages;
    for (int number = 0; number < jobs; ++number) {
      const std::string text = std::to_string(number);
      messages.push_back(
          {text, text, {{"result", ""}}, {}, number % 5 == 0 ? std::to_string(number % 7) : ""});
    }
    queue_.send(messages);
    std::mt19937 dice{1};
    for (std::size_t goal = 20; goal < jobs; goal += 20) {
      REQUIRE(eventually([&] { return look() >= goal; }));
      workers_.at(dice() % workers_.size()).reset();
      if (dice() % 4 == 0) pause();
    }
    REQUIRE(eventually([&] { return look() == jobs; }));
    CHECK(mq::detail::checks::tally(queue_) == "0/0/0/0");
    check_limits();
    check_results();
  }

 private:
  static constexpr int jobs = 500;
  static constexpr std::size_t max_locked = 6;
  static constexpr std::size_t rate_limit = 30;
  static constexpr std::chrono::milliseconds period{200};

  static mq::QueueOptions options() {
    return {700ms, 1000, 0, 1000, 0s, "", max_locked, rate_limit, period, 1h};
  }

  void add_trigger(const std::string& name, const std::string& when,
                   const std::string& work) const {
    const std::string head = "CREATE TRIGGER " + name +
                             " AFTER UPDATE ON activo_messages FOR EACH ROW WHEN (" + when + ") ";
    database_.run(database_.sqlite
                      ? head + "BEGIN " + work + " END"
                      : "CREATE FUNCTION " + name +
                            "() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + work +
                            " RETURN NULL; END $$; " + head + "EXECUTE FUNCTION " + name + "()");
  }

  // Starts the workers that are missing, and returns how many jobs are done.
  std::size_t look() {
    for (auto& worker : workers_) {
      if (!worker || worker->has_ended()) worker.emplace(Words{ACTIVO_MQ_WORKER, place_, log_});
    }
    std::this_thread::sleep_for(10ms);  // Counting is not free.
    return queue_.counts().completed;
  }

  void pause() {
    queue_.pause();
    const std::size_t before = ask("count(*) FROM claims");
    CHECK(mq::detail::checks::stays(period,
                                    [&] { return look(), ask("count(*) FROM claims") == before; }));
    queue_.resume();
  }

  std::size_t ask(const std::string& what) const {
    return std::stoul(database_.run("SELECT " + what));
  }

  void check_limits() const {
    CHECK(ask("count(*) FROM claims") >= jobs);
    CHECK(ask("count(*) FROM claims WHERE paused") == 0);
    CHECK(ask("max(locks) FROM claims") == max_locked);
    CHECK(ask("max((SELECT count(*) FROM claims b WHERE b.at >= a.at AND b.at < a.at + " +
              std::to_string(period.count()) + ")) FROM claims a") <= rate_limit);
  }

  // Each job has one result, its own, from a process that did run it to the end.
  void check_results() const {
    CHECK((ask("count(*) FROM ends") == jobs && ask("count(DISTINCT number) FROM ends") == jobs));
    std::set<std::string> runs;
    std::ifstream log{log_};
    for (std::string line; std::getline(log, line);) runs.insert(line);
    for (const mq::Entry& entry : queue_.peek(mq::State::completed, jobs)) {
      REQUIRE(std::stoi(entry.result) == std::stoi(entry.message.body));
      REQUIRE(runs.count(entry.result) == 1);
    }
  }

  Scratch scratch_;
  std::string log_ = scratch_ / "log";
  std::string place_;
  mq::Queue queue_;
  UserConnection database_{place_};
  std::array<std::optional<Process>, 4> workers_;
};
