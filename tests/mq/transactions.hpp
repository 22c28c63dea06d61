// What send_in and complete_in do on both databases.
#pragma once

#include <activo/mq/conformance.hpp>

#include "conform.hpp"
#include "support/process.hpp"
#include "user_connection.hpp"

class Transactions {
 public:
  explicit Transactions(std::string place) : place_(std::move(place)) {}

  void check_all() {
    check_sending();
    check_refusals();
    check_completing();
    check_sessions();
    check_a_processor();
    check_a_removal_after_a_rollback();
    check_results();
    check_a_removal_after_a_commit();
    check_a_release_after_a_rollback();
  }

  // Each job adds its own number, so a lost job cannot make up for one that counts twice.
  void check_that_a_balance_is_exact() {
#ifdef ACTIVO_SANITIZED
    constexpr int jobs = 4000;  // Each job takes several times as long with a sanitizer.
#else
    constexpr int jobs = 20'000;
#endif
    user_.run("CREATE TABLE account (balance int8, jobs int8); INSERT INTO account VALUES (0, 0)");
    const mq::Queue queue = broker_->open("q", {2s, 1000});
    user_.run("BEGIN");
    for (int job = 1; job <= jobs; ++job) {
      mq::Message message{std::to_string(job)};
      if (job % 10 == 0) message.session = std::to_string(job % 97);
      user_.send(*broker_, queue, message);
    }
    user_.run("COMMIT");
    std::array<std::optional<Process>, 3> workers;
    std::mt19937 dice{1};
    for (int goal = jobs / 40; goal <= jobs; goal += jobs / 40) {
      REQUIRE(eventually([&] {
        for (auto& worker : workers) {
          if (!worker || worker->has_ended()) worker.emplace(Words{ACTIVO_MQ_WORKER, place_});
        }
        return std::stoi(user_.run("SELECT jobs FROM account")) >= goal;
      }));
      if (goal < jobs) workers.at(dice() % workers.size()).reset();
    }
    CHECK(reaches(queue, "0/0/0/0"));
    CHECK(user_.run("SELECT jobs || ' ' || balance FROM account") ==
          std::to_string(jobs) + ' ' + std::to_string(jobs * (jobs + 1) / 2));
  }

 private:
  void check_results() {
    mq::QueueOptions options{60s, 10, 2, 8};
    options.max_locked = 1;
    options.keep_completed = 1h;
    const mq::Queue queue = broker_->open("results", options);
    for (const std::string session : {"", "s"}) {
      CAPTURE(session);
      queue.send({mq::Message{"job", "job" + session, {}, {}, session},
                  mq::Message{"next", "", {}, {}, session}});
      mq::Delivery job = queue.receive(0s).value();
      CHECK_THROWS_AS(user_.complete(*broker_, job, "too large"), std::invalid_argument);
      user_.run("BEGIN");
      user_.complete(*broker_, job, "undone");
      user_.run(user_.sqlite ? "ROLLBACK; BEGIN"
                             : "ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ");
      user_.complete(*broker_, job, "done");
      CHECK(mq::detail::checks::wakes_after(queue, [&] { user_.run("COMMIT"); }));
      const mq::Entry kept = queue.find("job" + session).value();
      CHECK((kept.state == mq::State::completed && kept.result == "done"));
      CHECK(mq::detail::checks::drain(queue) == "next");
    }
  }

  // Nothing looks at the queue between a commit and the removal.
  void check_a_removal_after_a_commit() {
    mq::QueueOptions options{60s, 10, 2};
    options.keep_completed = 1h;
    const mq::Queue queue = broker_->open("kept", options);
    const auto complete_next = [&](bool renews) {
      mq::Delivery job = queue.receive(0s).value();
      const std::int64_t number = queue.find("id").value().number;
      user_.run(user_.sqlite ? "SELECT 1" : "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
      if (renews) job.renew();
      user_.complete(*broker_, job);
      if (!user_.sqlite) user_.run("COMMIT");
      return number;
    };
    const mq::Message job{"job", "id", {}, {}, "s"};
    for (const bool renews : {false, true}) {
      CAPTURE(renews);
      queue.send({job, in_session("next")});
      CHECK(queue.remove(complete_next(renews)));
      CHECK(!queue.find("id"));
      CHECK(drain(queue) == "next");
    }
    // An older message has the id too, and its removal must not let a duplicate in.
    options.duplicate_window = 0s;
    queue.set_options(options);
    queue.send(job);
    const std::int64_t older = complete_next(false);
    options.duplicate_window = 1h;
    queue.set_options(options);
    queue.send(job);
    complete_next(false);
    CHECK(queue.remove(older));
    CHECK(!queue.send_if_new(job));
  }

  // The second delivery commits, so the message is gone by the time that the first is settled.
  void check_a_release_after_a_rollback() {
    const mq::Queue queue = broker_->open("released", {1h});
    mq::detail::checks::Reports reports;
    std::atomic<bool> is_first{true};
    const auto handler = [&](mq::Delivery& job) {
      const bool rolls_back = is_first.exchange(false);
      user_.run("BEGIN");
      user_.complete(*broker_, job);
      user_.run(rolls_back ? "ROLLBACK" : "COMMIT");
      if (!rolls_back) return;
      queue.release(queue.find("job").value().number);
      eventually([&] { return !reports.of("job").empty(); });
    };
    queue.send(mq::Message{"job", "job"});
    const mq::Processor processor{queue, handler, reports.options(2)};
    CHECK(eventually([&] { return reports.of("job").size() == 4; }));
    CHECK(reports.of("job") == "c1l1");
  }

  static std::string tally(const mq::Queue& queue) { return mq::detail::checks::tally(queue); }
  static std::string drain(const mq::Queue& queue) { return mq::detail::checks::drain(queue); }
  static bool reaches(const mq::Queue& queue, const char* counts) {
    return mq::detail::checks::reaches(queue, counts);
  }
  static mq::Message in_session(const char* body) {
    return mq::detail::checks::in_session("s", body);
  }

  void check_sending() {
    const mq::Queue queue = broker_->open("sending");
    const mq::Message sent{std::string(5000, '\0'), "id", {{"k", "'"}}, Priority::high};
    user_.run("BEGIN");
    user_.send(*broker_, queue, sent);
    user_.run("ROLLBACK");
    CHECK(tally(queue) == "0/0/0/0");
    user_.run("BEGIN");
    user_.send(*broker_, queue, sent);
    // The broker can be read while the transaction is open.
    user_.send(*broker_, broker_->open("sending"), {"a duplicate", "id"});
    CHECK(queue.options().max_deliveries == 10);
    user_.send(*broker_, queue, {"later", {}, {}, {}, {}, {}, {}, 1h});
    user_.run("COMMIT");
    const mq::Delivery got = queue.receive(60s).value();
    CHECK((got.message().body == sent.body && got.message().properties == sent.properties));
    CHECK(tally(queue) == "0/1/1/0");
    CHECK(queue.find("id").value().message.priority == Priority::high);
  }

  // A send that is refused leaves the transaction usable.
  void check_refusals() {
    const mq::Queue queue = broker_->open("refusals", {60s, 10, 1, 5});
    const mq::Queue gone = broker_->open("gone");
    broker_->remove("gone");
    user_.run("BEGIN");
    user_.send(*broker_, queue, {"a"});
    CHECK_THROWS_AS(user_.send(*broker_, queue, {"b", "id"}), QueueFull);
    CHECK(contains(thrown_by([&] { user_.send(*broker_, queue, {"too long"}); }), "limit is 5"));
    CHECK_THROWS_AS(user_.send(*broker_, gone, {"c"}), mq::QueueGone);
    CHECK(contains(thrown_by([&] { user_.send(*broker_, mq::MemoryBroker{}.open("q"), {}); }),
                   "was not opened by"));
    user_.run("COMMIT");
    CHECK_THROWS_AS(queue.send(mq::Message{}), QueueFull);
    mq::Delivery delivery = queue.receive(0s).value();
    user_.complete(*broker_, delivery);  // With no transaction open, it commits at once.
    queue.send(mq::Message{"b", "id"});
    CHECK(drain(queue) == "b");
  }

  void check_completing() {
    const mq::Queue queue = broker_->open("completing");
    queue.send({{"a"}, {"b"}, {"c"}});
    std::optional<mq::Delivery> delivery = queue.receive(0s);
    for (const std::string end : {"ROLLBACK", "COMMIT"}) {
      CHECK(tally(queue) == "2/1/0/0");
      user_.run("BEGIN");
      user_.complete(*broker_, *delivery);
      CHECK_THROWS_AS(user_.complete(*broker_, *delivery), mq::LockLost);
      user_.run(end);
    }
    CHECK_THROWS_AS(delivery->complete(), mq::LockLost);
    // Dropping the delivery gives the message back after a rollback. Before a commit, dropping it
    // does not wait for the transaction.
    delivery = queue.receive(0s);
    user_.run("BEGIN");
    user_.complete(*broker_, *delivery);
    user_.run("ROLLBACK");
    delivery.reset();
    delivery = queue.receive(0s);
    CHECK((delivery->message().body == "b" && delivery->delivery_count() == 2));
    user_.run("BEGIN");
    user_.complete(*broker_, *delivery);
    delivery.reset();
    user_.run("COMMIT");
    CHECK(tally(queue) == "1/0/0/0");
    queue.set_options({1ms});
    delivery = queue.receive(0s);
    REQUIRE(reaches(queue, "1/0/0/0"));
    CHECK_THROWS_AS(user_.complete(*broker_, *delivery), mq::LockLost);
    CHECK(tally(queue) == "1/0/0/0");
  }

  void check_sessions() {
    const mq::Queue queue = broker_->open("sessions");
    user_.run("BEGIN");
    for (const char* body : {"a", "b"}) user_.send(*broker_, queue, in_session(body));
    user_.run("COMMIT");
    queue.send(in_session("c"));
    std::vector<mq::Delivery> first = queue.receive(9, 0s);
    REQUIRE((first.size() == 1 && first[0].message().body == "a"));
    user_.run("BEGIN");
    user_.complete(*broker_, first[0]);
    user_.send(*broker_, queue, in_session("d"));
    user_.run("COMMIT");
    CHECK(!broker_->open("sessions").receive(0s));
    CHECK(tally(queue) == "3/0/0/0");
    CHECK(drain(queue) == "bcd");
  }

  // A processor must neither complete a message that was rolled back, nor take a commit for a lost
  // lock.
  void check_a_processor() {
    const mq::Queue queue = broker_->open("processor", {1500ms});
    queue.send(mq::Message{"job"});
    std::atomic<bool> cancelled{false};
    const auto handler = [&](mq::Delivery& job) {
      user_.run("BEGIN");
      user_.complete(*broker_, job);
      user_.run(job.delivery_count() == 1 ? "ROLLBACK" : "COMMIT");
      if (job.delivery_count() > 1) std::this_thread::sleep_for(700ms);  // Past a renewal.
      cancelled = this_call::cancellation_requested();
    };
    mq::detail::checks::Reports reports;
    mq::Processor processor{queue, handler, reports.options(1)};
    CHECK(reaches(queue, "0/0/0/0"));
    processor.stop();
    CHECK(reports.of("job") == "a1!c2");
    CHECK((reports.lost_locks == 0 && reports.failures == 1 && !cancelled));
  }

  // The message is gone in every case, but only a commit has completed it.
  void check_a_removal_after_a_rollback() {
    const mq::Queue queue = broker_->open("removal");
    queue.send({{"removed", "id"}, {"purged"}, {"settled"}, {"committed"}});
    const auto handler = [&](mq::Delivery& job) {
      const std::string& body = job.message().body;
      user_.run("BEGIN");
      user_.complete(*broker_, job);
      user_.run("ROLLBACK");
      if (body == "committed") user_.complete(*broker_, job);
      if (body == "removed") queue.remove(queue.find("id").value().number);
      queue.purge(mq::State::locked);
      if (body == "settled") thrown_by([&] { job.complete(); });
    };
    mq::detail::checks::Reports reports;
    mq::Processor processor{queue, handler, reports.options(1)};
    CHECK(eventually([&] { return !reports.of("committed").empty(); }));
    CHECK(reports.of("removed") + reports.of("purged") + reports.of("settled") == "l1l1l1");
    CHECK(reports.of("committed") == "c1");
  }

  std::string place_;
  std::shared_ptr<mq::Broker> broker_ =
      is_server(place_) ? std::make_shared<mq::PostgresBroker>(place_) : broker_at(place_, true);
  UserConnection user_{place_};
};
