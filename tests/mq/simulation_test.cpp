// A processor and a memory broker on one simulated scheduler.
#include <deque>
#include <random>

#include "faulty_broker.hpp"
#include "support/stderr.hpp"

namespace {

struct Simulation {
  Simulation() { options.on_error = ignore; }

  long seconds() const { return static_cast<long>((scheduler.now() - start) / 1s); }

  Scheduler scheduler{simulated};
  const Clock::time_point start = scheduler.now();
  mq::MemoryBroker broker{scheduler};
  mq::detail::checks::Reports reports;
  mq::ProcessorOptions options = reports.options(10);
  std::vector<long> starts;  // In seconds.
};

}  // namespace

TEST_CASE_METHOD(Simulation, "mq: simulated retries take no real time, and no other thread") {
  const mq::Queue queue = broker.open("q", {60s, 3});
  const auto here = std::this_thread::get_id();
  bool is_here = true;
  options.retry_policy = [&](const mq::Delivery& d, const std::exception_ptr&) {
    is_here = is_here && std::this_thread::get_id() == here;
    return std::optional<std::chrono::milliseconds>{d.delivery_count() * 1h};
  };
  const auto handler = [&](mq::Delivery&) { starts.push_back(seconds()), throw Error{"no"}; };
  const mq::Processor processor{scheduler, queue, handler, options};
  queue.send(mq::Message{"job"});
  CHECK(starts.empty());
  scheduler.advance(24h);
  CHECK(starts == std::vector<long>{0, 3600, 3 * 3600L});
  CHECK((is_here && reports.of("job") == "a1!a2!d3!"));
  CHECK(!scheduler.next_timer());
}

TEST_CASE("mq: a simulation's jitter is the same on each run, and differs between messages") {
  const auto run = [] {
    Simulation world;
    std::vector<Clock::duration> times;
    const mq::Queue queue = world.broker.open("q", {60s, 2});
    world.options.retry_delay = 10s;
    const auto handler = [&](mq::Delivery&) {
      times.push_back(world.scheduler.now() - world.start), throw Error{"no"};
    };
    const mq::Processor processor{world.scheduler, queue, handler, world.options};
    queue.send(std::vector<mq::Message>(2));
    world.scheduler.advance(1h);
    return times;
  };
  const std::vector<Clock::duration> first = run();
  CHECK((first == run() && first.at(2) != first.at(3)));
}

TEST_CASE_METHOD(Simulation, "mq: simulated locks expire, unless a processor renews them") {
  const mq::Queue queue = broker.open("q");
  queue.send(mq::Message{"job"});
  const auto crashed = queue.receive(0s);
  const auto handler = [&](mq::Delivery&) {
    return starts.push_back(seconds()), scheduler.timer(1h);
  };
  const mq::Processor processor{scheduler, queue, handler, options};
  scheduler.advance(31min);
  CHECK(queue.counts().longest_held == 30min);
  scheduler.advance(30min);
  CHECK((starts == std::vector<long>{60} && reports.of("job") == "c2" && reports.longest() == 1h));
}

TEST_CASE_METHOD(Simulation, "mq: a simulated schedule ticks on time") {
  const mq::Queue queue = broker.open("q");
  mq::Message report;
  report.delay = 9h;
  queue.send_every("daily", 24h, report);
  const mq::Processor processor{scheduler, queue,
                                [&](mq::Delivery&) { starts.push_back(seconds() / 3600); }};
  scheduler.advance(4 * 24h);
  CHECK(starts == std::vector<long>{33, 57, 81});
}

TEST_CASE_METHOD(Simulation,
                 "mq: no period has more deliveries than the rate limit, and few have fewer") {
  const unsigned seed = GENERATE(1U, 2U, 3U);
  std::mt19937 dice{seed};
  mq::QueueOptions limits;
  limits.rate_limit = 1 + dice() % 200;
  limits.rate_period = 10s;
  const mq::Queue queue = broker.open("q", limits);
  std::vector<Clock::time_point> times;
  const auto handler = [&](mq::Delivery&) {
    times.push_back(scheduler.now());
    return scheduler.timer(std::chrono::milliseconds{dice() % 500});
  };
  const mq::Processor one{scheduler, queue, handler, {3}};
  const mq::Processor other{scheduler, broker.open("q"), handler, {7}};
  scheduler.advance(1h);
  queue.send(std::vector<mq::Message>(20 * limits.rate_limit));
  scheduler.advance(1h);
  REQUIRE(times.size() == 20 * limits.rate_limit);
  for (std::size_t i = limits.rate_limit; i < times.size(); ++i)
    REQUIRE(times[i] - times[i - limits.rate_limit] >= 10s);
  CHECK(times.back() - times.front() < 204s);
}

TEST_CASE_METHOD(Simulation, "mq: a simulated handler_timeout and stop_for go by the same clock") {
  const mq::Queue queue = broker.open("q", {60s, 1});
  options.handler_timeout = 10min;
  mq::Processor processor{scheduler, queue, [&](mq::Delivery&) { return scheduler.timer(1h); },
                          options};
  queue.send(mq::Message{"slow"});
  scheduler.advance(9min);
  queue.send(mq::Message{"late"});
  scheduler.wait_idle();
  CHECK(!processor.stop_for(2min));
  CHECK((seconds() == 660 && reports.of("slow") == "d1!" && reports.of("late") == "g1!"));
}

TEST_CASE_METHOD(Simulation, "mq: stop() lets simulated time pass until the work has ended") {
  const mq::Queue queue = broker.open("q");
  mq::Processor processor{scheduler, queue, [&](mq::Delivery&) { return scheduler.timer(1h); }};
  queue.send(mq::Message{});
  scheduler.wait_idle();
  processor.stop();
  CHECK((seconds() == 3600 && tally(queue) == "0/0/0/0"));
}

TEST_CASE_METHOD(Simulation, "mq: a simulation may be shut down under its processor") {
  const mq::Queue queue = broker.open("q");
  const Shutdown how = GENERATE(Shutdown::drain, Shutdown::finish, Shutdown::cancel);
  int unseen = 0;
  scheduler.on_error([&](const std::exception_ptr&) { ++unseen; });
  {
    mq::Processor processor{scheduler, queue, [&](mq::Delivery&) { return scheduler.timer(1h); },
                            options};
    queue.send(mq::Message{});
    scheduler.wait_idle();
    scheduler.shutdown(how);
    processor.stop_for(1s);
  }
  scheduler.on_error({});
  CHECK((unseen == 0 && tally(queue) == (how == Shutdown::finish ? "0/0/0/0" : "1/0/0/0")));
  for (const mq::Entry& left : queue.peek(mq::State::ready, 1)) CHECK(left.delivery_count == 0);
}

TEST_CASE_METHOD(Simulation, "mq: a simulation may be shut down in its processor's own step") {
  const mq::Queue queue = broker.open("q");
  options.on_settled = [&](const mq::Settlement&) { scheduler.shutdown(Shutdown::cancel); };
  const auto handler = [&](mq::Delivery& job) {
    return scheduler.timer(job.message().body == "short" ? 1s : 1h);
  };
  queue.send({mq::Message{"short"}, mq::Message{"long"}});
  const std::string printed = stderr_of([&] {
    const mq::Processor processor{scheduler, queue, handler, options};
    scheduler.advance(2s);
  });
  CHECK(printed.empty());
  CHECK(tally(queue) == "1/0/0/0");
}

TEST_CASE_METHOD(Simulation, "mq: stopping ends if the simulation is shut down meanwhile") {
  const mq::Queue queue = broker.open("q");
  const Shutdown how = GENERATE(Shutdown::drain, Shutdown::finish, Shutdown::cancel);
  const bool has_limit = GENERATE(false, true);
  const std::string printed = stderr_of([&] {
    mq::Processor processor{scheduler, queue, [&](mq::Delivery&) { return scheduler.timer(1h); },
                            options};
    queue.send(mq::Message{});
    scheduler.wait_idle();
    scheduler.timer(1s).then([&] { scheduler.shutdown(how); });
    has_limit ? void(processor.stop_for(std::chrono::hours::max())) : processor.stop();
  });
  CHECK(printed.empty());
  CHECK(tally(queue) == (how == Shutdown::finish ? "0/0/0/0" : "1/0/0/0"));
}

TEST_CASE("mq: whatever is done to simulated processors, no job is lost and no error is unseen") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 dice{seed};
    Simulation sim;
    Scheduler& scheduler = sim.scheduler;
    std::string unseen;
    scheduler.on_error([&](const std::exception_ptr& error) {
      unseen += thrown_by([&] { std::rethrow_exception(error); });
    });
    const mq::Queue queue =
        sim.broker.open("q", {60s, 1000, 0, 9, 0s, "", dice() % 4, dice() % 4, 5s, 999h});
    const auto helper = make_active<int>(scheduler);
    const auto span = [&] { return std::chrono::seconds{dice() % 3 * (dice() % 50)}; };
    const auto handler = [&](mq::Delivery&) {
      if (dice() % 5 == 0) throw Error{"no"};
      return dice() % 2 == 0 ? scheduler.timer(span())
                             : helper.call([&](int&) { return scheduler.timer(span()); });
    };
    sim.options.handler_timeout = span();
    std::deque<mq::Processor> processors;
    const auto add = [&] { processors.emplace_back(scheduler, queue, handler, sim.options); };
    std::size_t sent = 0;
    const std::vector<std::function<void()>> steps{
        add,
        [&] { queue.send(std::vector<mq::Message>(3)), sent += 3; },
        [&] { scheduler.advance(span()); },
        [&] { queue.paused() ? queue.resume() : queue.pause(); },
        [&] { queue.release(static_cast<std::int64_t>(dice() % (sent + 2))); },
        [&] { dice() % 2 == 0 ? processors.back().pause() : processors.back().resume(); },
        [&] { processors.front().stop_for(span()); }};
    add();
    for (auto left = dice() % 40; left > 0; --left) steps.at(dice() % steps.size())();
    if (seed % 4 == 3) {
      sim.options.handler_timeout = 0s;
      add();
      scheduler.wait_idle();
      queue.resume();
      scheduler.advance(100h);
      REQUIRE(queue.counts().completed == sent);
    } else {
      scheduler.shutdown(
          std::array{Shutdown::drain, Shutdown::finish, Shutdown::cancel}.at(seed % 4));
    }
    processors.clear();
    scheduler.on_error({});
    const mq::Counts counts = queue.counts();
    REQUIRE(unseen.empty());
    REQUIRE(counts.ready + counts.scheduled + counts.completed == sent);
  }
}

TEST_CASE("mq: a simulated queue may be partitioned, and may outlive its scheduler") {
  std::optional<Scheduler> scheduler{simulated};
  const auto part = [&] { return std::make_shared<mq::MemoryBroker>(*scheduler); };
  const mq::Queue queue = mq::PartitionedBroker{{part(), part()}}.open("q");
  mq::Message late;
  late.delay = 1h;
  queue.send({late, late});
  {
    const mq::Processor processor{*scheduler, queue, ignore};
    scheduler->advance(1h);
    CHECK(tally(queue) == "0/0/0/0");
  }
  scheduler.reset();
  queue.send(late);
  CHECK(tally(queue) == "0/0/1/0");
}

TEST_CASE_METHOD(Simulation, "mq: a processor with threads notices when a simulated delay ends") {
  const mq::Queue queue = broker.open("q");
  mq::Message late{"job"};
  late.delay = 24h;
  queue.send({late, mq::Message{"first"}});
  const mq::Processor processor{queue, ignore, options};
  CHECK(eventually([&] { return reports.of("first") == "c1"; }));
  scheduler.advance(24h);
  CHECK(eventually([&] { return reports.of("job") == "c1"; }));
}

TEST_CASE_METHOD(Simulation, "mq: stop_for in a simulated call does not wait in real time") {
  const mq::Queue queue = broker.open("q");
  mq::Processor processor{scheduler, queue, [&](mq::Delivery&) { return scheduler.timer(2h); },
                          options};
  queue.send(mq::Message{"job"});
  scheduler.wait_idle();
  CHECK(!make_active<Log>(scheduler).call([&](Log&) { return processor.stop_for(1h); }).get());
  scheduler.advance(1h);
  CHECK(reports.of("job") == "g1!");
}
