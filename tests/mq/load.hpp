// Sends messages through four worker processes while a test injects faults, and then checks the
// workers' log.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>

#include "brokers.hpp"
#include "conform.hpp"
#include "support/process.hpp"

class Load {
 public:
  explicit Load(std::string broker)
      : place_(std::move(broker)), queue_(broker_at(place_)->open("q", {2s, 6})) {}

  void kill_a_worker() { workers_.at(dice_() % workers_.size()).reset(); }

  // Calls `harm(round)` after each of `rounds` parts has been sent and a little of it handled.
  void run(int messages, int rounds, const std::function<void(int)>& harm) {
    constexpr int batch_size = 100;
    for (int sent = 0, round = 0; round < rounds; ++round) {
      const std::uintmax_t logged = log_size();
      for (; sent < messages * (round + 1) / rounds; sent += batch_size) send(sent, batch_size);
      REQUIRE(eventually([&] { return start_workers(), log_size() > logged; }));
      harm(round);
    }
    // The wait is for progress, since how long all the rest takes depends on the machine.
    while (!is_empty()) {
      const std::uintmax_t logged = log_size();
      REQUIRE(eventually([&] { return start_workers(), log_size() > logged || is_empty(); }));
    }
    check(messages);
  }

  bool a_worker_heard_of(const std::string& words) const {
    return std::any_of(workers_.begin(), workers_.end(),
                       [&](const auto& worker) { return contains(worker->err(), words); });
  }

 private:
  static constexpr int sessions = 97;

  static bool has_session(int number) { return number % 2 == 0; }
  static bool is_bad(int number) { return number % 333 == 0; }

  std::uintmax_t log_size() const { return fs::exists(log_) ? fs::file_size(log_) : 0; }

  // On PostgreSQL, the workers get wrong wall clocks, since only the server's clock should count.
  void start_workers() {
    int error = -10;
    for (auto& worker : workers_) {
      const std::string seconds = contains(place_, "://") ? std::to_string(error = -error) : "0";
      if (!worker || worker->has_ended())
        worker.emplace(Words{ACTIVO_MQ_WORKER, place_, log_, seconds});
    }
  }

  // The ids make it safe to send again when the outcome is unknown.
  void send(int first, int count) const {
    std::vector<mq::Message> batch;
    for (int number = first; number < first + count; ++number) {
      mq::Message& message = batch.emplace_back();
      message.body = message.id = std::to_string(number);
      message.priority = Priority{number % 3};
      if (has_session(number)) message.session = std::to_string(number % sessions);
      if (is_bad(number)) message.properties["bad"];
    }
    REQUIRE(eventually([&] { return succeeds([&] { queue_.send(batch); }); }));
  }

  template <class Work>
  static bool succeeds(Work work) {
    try {
      work();
      return true;
    } catch (const mq::BrokerError&) {
      return false;
    }
  }

  bool is_empty() const {
    std::this_thread::sleep_for(50ms);  // Counting is not free.
    mq::Counts counts{1};
    succeeds([&] { counts = queue_.counts(); });
    return counts.ready + counts.locked + counts.scheduled == 0;
  }

  void check(int messages) const {
    struct Seen {
      int delivery = 0;
      int lines = 0;
      bool ended = false;
    };
    std::map<int, Seen> seen;
    std::array<int, sessions> newest{};
    int overlaps = 0;
    int reordered = 0;
    std::ifstream log{log_};
    for (int number = 0, delivery = 0; log >> number >> delivery;) {
      Seen& message = seen[number];
      // Two holders would show as an older delivery after a newer, or as one that began twice.
      message.lines = delivery == message.delivery ? message.lines + 1 : 1;
      if (delivery < message.delivery || message.lines > 2) ++overlaps;
      message.delivery = delivery;
      message.ended = message.ended || message.lines == 2;
      if (!has_session(number)) continue;
      if (number < std::exchange(newest.at(static_cast<std::size_t>(number % sessions)), number))
        ++reordered;
    }
    std::multiset<int> dead;
    for (const auto& letter : queue_.dead_letters(99999))
      dead.insert(std::stoi(letter.message.body));
    int lost = 0;
    int doubled = 0;
    for (int number = 0; number < messages; ++number) {
      if (dead.count(number) == 0 && (is_bad(number) || !seen[number].ended)) ++lost;
      if (dead.count(number) > 1) ++doubled;
    }
    CHECK(overlaps == 0);
    CHECK(reordered == 0);
    CHECK(lost == 0);
    CHECK(doubled == 0);
  }

  Scratch scratch_;
  std::string log_ = scratch_ / "log";
  std::string place_;
  mq::Queue queue_;
  std::mt19937 dice_{1};
  std::array<std::optional<Process>, 4> workers_;
};

// Each thread has a broker and connection of its own, as another process would.
inline void check_that_all_can_open_at_once(const std::string& place) {
  std::atomic<int> sent{0};
  std::array<std::string, 6> errors;
  on_threads(6, [&](int i) {
    errors.at(static_cast<std::size_t>(i)) = thrown_by([&] {
      const auto broker =
          contains(place, "://") ? std::make_shared<mq::PostgresBroker>(place) : broker_at(place);
      broker->open("q", {60s, 1 + i}).send(mq::Message{});
      ++sent;
    });
  });
  for (const std::string& error : errors) CHECK(error == "(nothing thrown)");
  CHECK(broker_at(place)->open("q").counts().ready == 6);
}

// Another broker stands for another process, which has the queue open already.
inline void check_that_others_follow_changes(const std::string& place) {
  const auto ours = broker_at(place);
  const auto theirs = broker_at(place);
  const mq::Queue queue = ours->open("q", {60s, 10, 0, 1});
  const mq::Queue other = theirs->open("q");
  other.set_options({60s, 1, 1, 5});
  queue.send(mq::Message{"large"});
  CHECK_THROWS_AS(queue.send(mq::Message{}), QueueFull);
  other.set_options({60s, 1, 0, 2});
  CHECK_THROWS_AS(queue.send(mq::Message{"large"}), std::invalid_argument);
  queue.receive(0s)->abandon();
  CHECK(queue.counts().dead == 1);
  // A schedule that several brokers set up still sends only one message in each period.
  const auto start = Clock::now();
  for (int i = 0; i < 6; ++i) {
    for (const mq::Queue& each : {queue, other}) each.send_every("often", 40ms, {});
    (i % 2 == 0 ? queue : other).receive(60s).value().complete();
  }
  CHECK(Clock::now() - start >= 199ms);
  CHECK(theirs->remove("q"));
  CHECK(ours->open("q").counts().dead == 0);
  CHECK_THROWS_AS(queue.counts(), mq::QueueGone);
}
