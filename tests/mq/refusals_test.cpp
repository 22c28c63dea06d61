// Work that fails through no fault of its message, and work that stops its own processor.
#include "faulty_broker.hpp"

namespace {

using mq::detail::checks::reaches;

struct HandingOn {
  HandingOn() { options.on_error = ignore; }

  // Whether the one message goes back uncounted, twice.
  template <class Handler>
  bool goes_back(Handler handler) {
    queue.send(mq::Message{"job"});
    const mq::Processor processor{queue, handler, options};
    REQUIRE(eventually([&] { return reports.of("job").size() >= 6 || queue.counts().dead > 0; }));
    return reports.of("job").find("g1!g1!") == 0;
  }

  const mq::Queue queue = in_memory()->open("q", {1h, 1});
  mq::detail::checks::Reports reports;
  mq::ProcessorOptions options = reports.options(4);
  Scheduler scheduler{2};
  const Proxy<Log> log = make_active<Log>(scheduler, ObjectOptions{}.capacity(100));
};

}  // namespace

TEST_CASE("mq: no job dies of waiting behind others for one object") {
  const mq::Queue queue = in_memory()->open("q", {1h, 3});
  queue.send(std::vector<mq::Message>(40));
  Scheduler scheduler{1};
  const auto log = make_active<Log>(scheduler);
  mq::ProcessorOptions options{32, true, ignore};
  options.handler_timeout = 100ms;
  options.retry_delay = 10ms;
  const auto job = [](Log& own) { std::this_thread::sleep_for(20ms), own.add(1); };
  const mq::Processor processor{queue, [&](mq::Delivery&) { return log.call(job); }, options};
  CHECK(eventually([&] { return tally(queue).find("0/0/0/") == 0; }));
  CHECK(queue.counts().dead == 0);
  CHECK(log.call(&Log::all).get().size() == 40);
}

TEST_CASE_METHOD(HandingOn,
                 "mq: a processor that outlives its scheduler waits, and kills nothing") {
  scheduler.shutdown();
  queue.send(std::vector<mq::Message>(20));
  std::atomic<int> tries{0};
  const auto start = Clock::now();
  mq::Processor processor{queue, [&](mq::Delivery&) { return ++tries, log.call(&Log::all); },
                          options};
  CHECK(eventually([&] { return tries >= 20 || queue.counts().dead > 0; }));
  CHECK(Clock::now() - start >= 10ms + 20ms + 40ms + 80ms);
  CHECK(processor.concurrency() == 1);
  processor.stop();
  const mq::Processor next{queue, ignore};
  CHECK(reaches(queue, "0/0/0/0"));
}

TEST_CASE_METHOD(HandingOn, "mq: every way of not starting leaves the message uncounted") {
  const auto closed = when(&Log::is_open);
  SECTION("a deadline") {
    CHECK(
        goes_back([&](mq::Delivery&) { return log.call(with(closed, timeout(5ms)), &Log::all); }));
  }
  SECTION("within, at the end of a chain") {
    CHECK(goes_back([&](mq::Delivery&) {
      return log.call(with(closed), &Log::all).then([](const Ints&) {}).within(scheduler, 200ms);
    }));
  }
  SECTION("a task") {
    options.handler_timeout = 5ms;
    CHECK(goes_back([&](mq::Delivery&) {
      return log.start(with(closed), [](Log&, StepContext&) -> Step<void> { return done(); });
    }));
  }
  SECTION("a full object") {
    const Gate gate;
    gate.occupy(log);
    while (log.post(&Log::add, 1)) {
    }
    CHECK(goes_back([&](mq::Delivery&) { return log.call(&Log::all).then([](const Ints&) {}); }));
    gate.open();
  }
  SECTION("an object that is shut down while the call waits") {
    CHECK(goes_back([&](mq::Delivery&) {
      Future<Ints> call = log.call(with(closed), &Log::all);
      log.shutdown(Shutdown::cancel);
      return call;
    }));
  }
  SECTION("a handler that waits for a stopped scheduler") {
    scheduler.shutdown();
    CHECK(goes_back([&](mq::Delivery&) { log.call(&Log::all).get(); }));
  }
}

TEST_CASE_METHOD(HandingOn, "mq: work that has started fails on its own account") {
  SECTION("with an error that a refusal could have") {
    const auto error =
        GENERATE(std::make_exception_ptr(Timeout{}), std::make_exception_ptr(QueueFull{}),
                 std::make_exception_ptr(Cancelled{}));
    CHECK(!goes_back(
        [&](mq::Delivery&) { return log.call([&](Log&) { std::rethrow_exception(error); }); }));
  }
  SECTION("by a wait for a timer") {
    CHECK(!goes_back([&](mq::Delivery&) { return scheduler.timer(1h).within(scheduler, 200ms); }));
  }
}

TEST_CASE_METHOD(HandingOn, "mq: messages whose work can never start do not hold up the rest") {
  queue.send(std::vector(200, mq::Message{"refused"}));
  queue.send(mq::Message{"good"});
  options.max_concurrent_calls = 200;
  const auto handler = [](mq::Delivery& d) {
    if (d.message().body == "refused") throw Stopped{};
  };
  const mq::Processor processor{queue, handler, options};
  CHECK(eventually([&] { return reports.of("good") == "c1"; }));
  CHECK(queue.counts().dead == 0);
}

TEST_CASE_METHOD(HandingOn, "mq: stop() does not wait for a job that needs its caller") {
  std::optional<mq::Processor> processor;
  const auto stop = [&](auto&&...) { processor->stop(); };
  const auto nothing = [](Log&) {};
  Scheduler narrow{1};
  const auto one = make_active<Log>(narrow);
  const auto other = make_active<Log>(narrow);
  std::thread outsider;
  const bool blocks = GENERATE(false, true);
  std::function<Future<void>()> hand_on;
  SECTION("as the work") {
    hand_on = [&] { return log.call(stop); };
  }
  SECTION("as a step of the work") {
    const auto step = [&](Log&, StepContext&) -> Step<void> { return stop(), done(); };
    hand_on = [&, step] { return log.start(step).future(); };
  }
  SECTION("as a call ahead of the work") {
    hand_on = [&] { return log.post(stop), log.call(nothing); };
  }
  SECTION("as a call that has the only worker") {
    hand_on = [&] { return one.post(stop), other.call(nothing); };
  }
  SECTION("as a call that the work blocks on") {
    hand_on = [&] { return log.call([&](Log&) { one.call(stop).get(); }); };
  }
  SECTION("as a continuation on a thread of no scheduler") {
    hand_on = [&] {
      Promise<void> promise;
      Future<void> stopped = promise.future().then(stop);
      outsider = std::thread{[own = std::move(promise)] { own.set_value(); }};
      return stopped;
    };
  }
  const auto handler = [&](mq::Delivery&) {
    Future<void> work = hand_on();
    if (blocks) work.get();
    return work;
  };
  processor.emplace(queue, handler, options);
  queue.send(mq::Message{"job"});
  CHECK(eventually([&] { return reports.of("job") == "c1"; }));
  processor->stop();
  if (outsider.joinable()) outsider.join();
  scheduler.wait_idle();
  narrow.wait_idle();
}

TEST_CASE_METHOD(HandingOn, "mq: stop() does not make the work that calls it miss its time limit") {
  std::optional<mq::Processor> processor;
  const auto stop = [&](Log&) { processor->stop(); };
  const bool is_the_work = GENERATE(false, true);
  const auto handler = [&](mq::Delivery&) {
    if (is_the_work) return log.call(stop).within(scheduler, 1h);
    log.post(stop);
    return log.call([](Log&) {}).within(scheduler, 1h);
  };
  processor.emplace(queue, handler, options);
  queue.send(mq::Message{"job"});
  CHECK(eventually([&] { return reports.of("job") == "c1"; }));
  log.call(stop).get();  // With no job left.
}

TEST_CASE_METHOD(HandingOn, "mq: stop() in a call waits for the jobs that do not need it") {
  const Gate gate;
  const auto other = make_active<Log>(scheduler);
  const auto handler = [&](mq::Delivery&) { return other.call([&](Log&) { gate.pass(); }); };
  mq::Processor processor{queue, handler, options};
  queue.send(mq::Message{"job"});
  gate.wait_entered();
  const auto settled = log.call([&](Log&) { return processor.stop(), reports.of("job"); });
  CHECK(!settled.wait_for(50ms));
  gate.open();
  CHECK(settled.get() == "c1");
}

TEST_CASE_METHOD(HandingOn, "mq: stop() in a continuation first runs those that it has set off") {
  const Promise<void> started;
  const Promise<void> quit;
  const Promise<void> wind_up;
  const Promise<void> work;
  const auto handler = [&](mq::Delivery&) { return started.set_value(), work.future(); };
  mq::Processor processor{queue, handler, options};
  queue.send(mq::Message{"job"});
  started.future().wait();
  wind_up.future().then([&] { work.set_value(); });
  const auto settled = quit.future().then([&] {
    wind_up.set_value();
    processor.stop();
    return reports.of("job");
  });
  quit.set_value();
  CHECK(settled.get() == "c1");
}

TEST_CASE("mq: a message that runs alone may wait for another processor of its process") {
  mq::MemoryBroker broker;
  const mq::Queue parents = broker.open("parents", {500ms, 1});
  const mq::Queue children = broker.open("children");
  parents.send(mq::Message{});
  mq::detail::checks::die_with(parents, 1);
  const Promise<void> child;
  const mq::Processor second{children, [&](mq::Delivery&) { child.set_value(); }};
  const mq::Processor first{
      parents, [&](mq::Delivery&) { return children.send(mq::Message{}), child.future(); }};
  CHECK(child.future().wait_for(60s));
}

TEST_CASE("mq: a message that waits to run alone goes back at a stop") {
  const mq::Queue queue = in_memory()->open("q", {1h, 1});
  const mq::Queue other = in_memory()->open("q", {1h});
  queue.send(mq::Message{});
  mq::detail::checks::die_with(queue, 1);
  const Gate gate;
  const mq::Processor busy{other, [&](mq::Delivery&) { gate.pass(); }};
  other.send(mq::Message{});
  gate.wait_entered();
  mq::Processor processor{queue, ignore};
  CHECK(reaches(queue, "0/1/0/0"));
  processor.stop();
  gate.open();
  CHECK(queue.peek(mq::State::ready, 1).at(0).delivery_count == 1);
}

TEST_CASE("mq: a message that runs alone may wait for a later one of its own queue") {
  const mq::Queue queue = in_memory()->open("q", {300ms, 1});
  queue.send(mq::Message{"parent"});
  mq::detail::checks::die_with(queue, 1);
  const Promise<void> child;
  const auto handler = [&](mq::Delivery& d) {
    d.message().body == "parent" ? queue.send(mq::Message{}) : void(child.set_value());
    return child.future();
  };
  const mq::Processor processor{queue, handler, {2}};
  CHECK(child.future().wait_for(60s));
}

TEST_CASE("mq: a delivery that its handler has taken still runs alone") {
  const mq::Queue queue = in_memory()->open("q", {1h, 1});
  queue.send(std::vector<mq::Message>(3));
  mq::detail::checks::die_with(queue, 3);
  std::array<Promise<mq::Delivery>, 3> taken;
  std::atomic<std::size_t> count{0};
  const mq::Processor processor{
      queue, [&](mq::Delivery& d) { taken.at(count++).set_value(std::move(d)); }, {3}};
  for (std::size_t i = 0; i < taken.size(); ++i) {
    mq::Delivery delivery = taken.at(i).future().take();
    CHECK(mq::detail::checks::stays(30ms, [&] { return count == i + 1; }));
    delivery.complete();
  }
}
