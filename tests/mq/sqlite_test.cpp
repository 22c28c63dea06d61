#include "deadly.hpp"
#include "limited_load.hpp"
#include "load.hpp"
#include "model.hpp"
#include "sqlite_fixture.hpp"

TEST_CASE_METHOD(OnDisk, "sqlite: it conforms") { conform(*broker_at(file)); }

TEST_CASE_METHOD(OnDisk,
                 "sqlite: a rate limit that was counted by a later clock holds nothing up") {
  mq::QueueOptions options;
  options.rate_limit = 1;
  options.rate_period = 1h;
  const mq::Queue queue = broker_at(file)->open("q", options);
  queue.send(std::vector<mq::Message>(2));
  queue.receive(0s).value().complete();
  execute("UPDATE activo_rates SET last = last + 86400000, slice = slice + 86400000");
  CHECK(queue.receive(0s));
  CHECK(!queue.receive(0s));
}

TEST_CASE_METHOD(OnDisk,
                 "sqlite: dropping a delivery after a rollback wakes this process's receivers") {
  const auto broker = broker_at(file);
  const mq::Queue queue = broker->open("q");
  queue.send(mq::Message{});
  std::optional<mq::Delivery> job = queue.receive(0s);
  const UserConnection user{file};
  user.run("BEGIN"), user.complete(*broker, *job), user.run("ROLLBACK");
  bool has_heard = false;
  const mq::Store::Subscription subscription{mq::detail::Access::inside(queue)->store(),
                                             [&] { has_heard = true; }};
  job.reset();
  CHECK(has_heard);
}

TEST_CASE_METHOD(OnDisk, "sqlite: it does what a model does") {
  check_against_the_model(*broker_at(file), 5);
}

TEST_CASE_METHOD(OnDisk, "sqlite: other processes follow a queue's changes") {
  check_that_others_follow_changes(file);
}

TEST_CASE_METHOD(OnDisk, "sqlite: an idle queue is notified of another connection's commit") {
  const mq::Queue queue = broker_at(file)->open("q");
  const mq::Queue other = broker_at(file)->open("q");
  std::atomic<int> heard{0};
  const mq::Store::Subscription subscription{mq::detail::Access::inside(queue)->store(),
                                             [&] { ++heard; }};
  // The first comes in any case, since a commit may have slipped in before the watch began.
  for (int round = 1; round <= 3; ++round) {
    CHECK(!queue.receive(0s));
    CHECK(eventually([&] { return heard >= round; }));
    other.send_every("far", 24h * 10'000, mq::Message{std::to_string(round)});
  }
}

TEST_CASE_METHOD(OnDisk, "sqlite: all outlasts the broker") {
  broker_at(file)->open("q", {5s, 3}).send(mq::Message{"a", "id"});
  broker_at(file)->open("q").receive(0s)->save_checkpoint("half");
  const mq::Queue queue = broker_at(file)->open("q", {9s, 9});
  queue.send(mq::Message{"duplicate", "id"});
  CHECK(queue.options().max_deliveries == 3);
  const auto deliveries = queue.receive(9, 0s);
  REQUIRE(deliveries.size() == 1);
  CHECK((deliveries[0].delivery_count() == 2 && deliveries[0].checkpoint() == "half"));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a file that is not ours, or too new, is refused and left alone") {
  std::string words;
  SECTION("text") {
    write_file(file, std::string(5000, 'x'));
    words = "not a database";
  }
  SECTION("another program's database") {
    execute("CREATE TABLE theirs (a)");
    words = "not one of activo's";
  }
  SECTION("a newer format") {
    broker_at(file);
    execute("PRAGMA user_version = 4");
    words = "needs a newer release";
  }
  const std::string before = read_file(file);
  const std::size_t neighbours = entries_of(scratch / "").size();
  CHECK(contains(thrown_by([&] { broker_at(file); }), words));
  CHECK((read_file(file) == before));
  CHECK(entries_of(scratch / "").size() == neighbours);
  CHECK(contains(thrown_by([&] { broker_at(scratch / "no/such.db"); }), "No such file"));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a bad path, or a lock file that cannot be made, is named") {
  CHECK(contains(thrown_by([&] { broker_at(""); }), "the path is not valid"));
  fs::create_directory(file + "-gate");
  CHECK(contains(thrown_by([&] { broker_at(file); }), "-gate: Is a directory"));
}

TEST_CASE_METHOD(OnDisk, "sqlite: running out of room changes nothing") {
  const mq::Queue queue = broker_at(file)->open("q");
  queue.send(mq::Message{"a"});
  const std::vector<mq::Message> large(4, {std::string(500'000, 'x')});
  rlimit roomy{};
  getrlimit(RLIMIT_FSIZE, &roomy);
  const rlimit cramped{1'000'000, roomy.rlim_max};
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &cramped);
  const std::string error = thrown_by([&] { queue.send(large); });
  setrlimit(RLIMIT_FSIZE, &roomy);
  CHECK(contains(error, file + ": disk"));
  CHECK(queue.counts().ready == 1);
  queue.send(large);
  CHECK(queue.counts().ready == 5);
}

TEST_CASE_METHOD(OnDisk, "sqlite: many can open a new file at once") {
  for (int round = 0; round < 20; ++round)
    check_that_all_can_open_at_once(file + std::to_string(round));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a message that kills its workers ends dead") {
  check_that_a_deadly_message_ends_dead(file);
}

TEST_CASE_METHOD(OnDisk, "sqlite: two deadly jobs among 500 are the only dead letters") {
  check_that_only_deadly_jobs_die(file);
}

TEST_CASE_METHOD(OnDisk, "sqlite: a deadly job takes none of the 50 beside it along") {
  check_that_a_crowd_survives(file);
}

TEST_CASE_METHOD(OnDisk, "sqlite: 20000 messages survive workers that are killed at random") {
  Load load{file};
  load.run(20000, 40, [&](int) { load.kill_a_worker(); });
}

TEST_CASE_METHOD(OnDisk,
                 "sqlite: limits, pauses and results hold while workers are killed at random") {
  LimitedLoad{file}.run();
}
