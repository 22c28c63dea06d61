#include <functional>
#include <optional>
#include <thread>

#include "support/support.hpp"

TEST_CASE("a future passes through its states") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  scheduler.suspend();
  const auto future = log.call([gate](Log&) { gate.pass(); });
  CHECK(future.state() == FutureState::pending);
  scheduler.resume();
  gate.wait_entered();
  CHECK(future.state() == FutureState::running);
  CHECK(!future.wait_for(1ms));
  gate.open();
  future.wait();
  CHECK(future.state() == FutureState::succeeded);
  CHECK(!future.error());
  CHECK(!future.cancel());
}

TEST_CASE("a failure is rethrown, from a temporary future too") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  for (int i = 0; i < 500; ++i) {
    REQUIRE(thrown_by([&] { log.call(&Log::fail).get(); }) == "boom");
    REQUIRE(thrown_by([&] { log.call(&Log::fail).then([] {}).get(); }) == "boom");
  }
}

TEST_CASE("cancel stops a waiting call, and only tells a running one") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  const auto running = log.call([gate](Log&) {
    gate.pass();
    if (this_call::cancellation_requested()) throw Cancelled{};
  });
  gate.wait_entered();
  const auto waiting = log.call(&Log::add, 1);
  CHECK(waiting.cancel());
  CHECK(waiting.state() == FutureState::cancelled);
  CHECK(!waiting.cancel());
  CHECK(!running.cancel());
  gate.open();
  CHECK_THROWS_AS(running.get(), Cancelled);
  CHECK(running.state() == FutureState::cancelled);
  CHECK(log.call([](Log& l) { return l.items.empty() && !this_call::cancellation_requested(); })
            .get());
}

TEST_CASE("get copies or moves, and take moves once") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const auto shared = log.call([](Log&) { return Ints{1}; });
  CHECK(Future<Ints>{shared}.get() == Ints{1});
  CHECK(shared.get() == Ints{1});
  CHECK(shared.take() == Ints{1});
  CHECK_THROWS_AS(shared.get(), std::logic_error);
  CHECK_THROWS_AS(shared.take(), std::logic_error);
  CHECK_THROWS_AS(shared.then([](const Ints&) {}), std::logic_error);

  auto only = log.call([](Log&) { return Ints{1}; });
  const int* const address = only.get().data();
  const Ints moved = std::move(only).get();
  CHECK(moved.data() == address);

  using Boxes = std::vector<std::unique_ptr<int>>;
  struct ClaimsToBeCopyable {
    Boxes boxes;
  };
  CHECK(log.call([](Log&) { return Boxes(2); }).get().size() == 2);
  const auto boxes = log.call([](Log&) { return Boxes(4); });
  CHECK(Future<Boxes>{boxes}.get().size() == 4);
  CHECK_THROWS_AS(boxes.take(), std::logic_error);
  CHECK(log.call([](Log&) { return ClaimsToBeCopyable{Boxes(3)}; }).take().boxes.size() == 3);
}

TEST_CASE("a value that get has moved from the last handle is never read as empty") {
  const std::string text(100, 'x');
  const auto move_out = [](auto& future) { return std::move(future).get(); };
  Future<std::string> future = ready_future(text);
  CHECK(move_out(future) == text);
  CHECK_THROWS_AS(future.get(), std::logic_error);
  CHECK(future.state() == FutureState::succeeded);

  SECTION("nor through any other way to it") {
    CHECK_THROWS_AS(move_out(future), std::logic_error);
    CHECK_THROWS_AS(future.take(), std::logic_error);
    CHECK_THROWS_AS(future.then([](const std::string&) {}), std::logic_error);
    CHECK_THROWS_AS(when_all(future).get(), std::logic_error);
    CHECK_THROWS_AS(ready_future().then([&] { return future; }).get(), std::logic_error);
  }
  SECTION("and a value that a move leaves whole can be read again") {
    Future<int> number = ready_future(7);
    CHECK(move_out(number) == 7);
    CHECK(number.get() == 7);
  }
}

TEST_CASE("a promise ends once") {
  std::optional<Promise<int>> promise{std::in_place};
  const auto future = promise->future();
  SECTION("with a value") {
    CHECK(promise->set_value(1));
    CHECK(!promise->set_value(2));
    CHECK(!promise->set_error(boom()));
    CHECK(future.get() == 1);
  }
  SECTION("with an error") {
    CHECK_THROWS_AS(promise->set_error(nullptr), std::invalid_argument);
    CHECK(promise->set_error(boom()));
    CHECK(text_of(future.error()) == "boom");
  }
  SECTION("by cancellation") {
    CHECK(future.cancel());
    CHECK(!promise->set_value(1));
    CHECK(text_of(future.error()) == Cancelled{}.what());
  }
  SECTION("by being destroyed") {
    promise.reset();
    CHECK_THROWS_AS(future.get(), BrokenPromise);
  }
}

TEST_CASE("continuations run where the future ends, in the order attached") {
  const Promise<int> promise;
  Ints order;
  const auto thread = promise.future().then([&](int) {
    order.push_back(1);
    return std::this_thread::get_id();
  });
  promise.future().then([&](int) { order.push_back(2); });
  std::thread setter{[&] { promise.set_value(0); }};
  const auto setter_id = setter.get_id();
  setter.join();
  promise.future().then([&](int) { order.push_back(3); });
  CHECK(order == Ints{1, 2, 3});
  CHECK(thread.get() == setter_id);
}

TEST_CASE("a chain carries values, takes move-only ones, and flattens futures") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Future<Ints> all =
      log.call([](Log&) { return std::make_unique<int>(1); })
          .then([](const std::unique_ptr<int>& box) { return std::make_unique<int>(*box + 1); })
          .then([](std::unique_ptr<int> box) { return *box + 1; })
          .recover([](const std::exception_ptr&) { return -1; })
          .then(log, &Log::add)
          .then([&] { return log.call([&](Log&) { return log.call(&Log::all); }); });
  CHECK(all.get() == Ints{3});
}

TEST_CASE("failure and cancellation pass down, and recover mends only failure") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Promise<int> promise;
  const auto skipped =
      promise.future().then(log, [](Log&, int) { return 1; }).then([](int) { return 2; });
  const auto mended =
      skipped.recover([&](const std::exception_ptr&) { return log.call([](Log&) { return 3; }); });
  SECTION("failure") {
    promise.set_error(boom());
    CHECK(text_of(skipped.error()) == "boom");
    CHECK(mended.get() == 3);
  }
  SECTION("cancellation") {
    promise.future().cancel();
    CHECK(mended.state() == FutureState::cancelled);
  }
  SECTION("a stopped scheduler") {
    scheduler.shutdown();
    promise.set_value(0);
    CHECK_THROWS_AS(skipped.get(), Stopped);
  }
}

TEST_CASE("cancel passes up to a future that has no other continuation") {
  Scheduler scheduler;
  Life life;
  const Promise<int> promise;
  const auto first = promise.future().then([](int) {}).then([] {});
  const auto second = promise.future().then(make_active<Log>(scheduler, life.token()), &Log::add);
  CHECK(first.cancel());
  CHECK(promise.future().state() == FutureState::pending);
  CHECK(second.cancel());
  CHECK(promise.future().state() == FutureState::cancelled);
  scheduler.wait_idle();
  CHECK(life.over());
}

TEST_CASE("cancel passes into a returned future, also if it came first") {
  Scheduler scheduler;
  const Promise<int> inner;
  const Gate gate;
  const auto outer = make_active<Log>(scheduler).call([&](Log&) {
    gate.pass();
    return inner.future();
  });
  gate.wait_entered();
  if (GENERATE(false, true)) {
    gate.open();
    scheduler.wait_idle();
  }
  CHECK(!outer.cancel());
  gate.open();
  CHECK_THROWS_AS(outer.get(), Cancelled);
  CHECK(inner.future().state() == FutureState::cancelled);
  scheduler.wait_idle();
}

TEST_CASE("a chain of any length needs constant stack") {
  const Promise<int> promise;
  Future<int> last = promise.future();
  for (int i = 0; i < 100000; ++i) last = last.then([](int n) { return n + 1; });
  SECTION("to succeed") {
    promise.set_value(0);
    CHECK(last.get() == 100000);
  }
  SECTION("to fail") {
    promise.set_error(boom());
    CHECK(text_of(last.error()) == "boom");
  }
  SECTION("to be cancelled from its end") {
    CHECK(last.cancel());
    CHECK(promise.future().state() == FutureState::cancelled);
  }
}

TEST_CASE("a loop of nested continuations needs constant stack") {
  const Promise<void> ready;
  ready.set_value();
  const std::function<Future<int>(int)> count = [&](int n) {
    if (n == 100000) return ready.future().then([n] { return n; });
    return ready.future().then([&count, n] { return count(n + 1); });
  };
  CHECK(count(0).get() == 100000);
}

TEST_CASE("a wait inside a continuation first runs those that it has set off") {
  const Promise<int> promise;
  promise.set_value(1);
  const auto outer = promise.future().then(
      [&](int) { return promise.future().then([](int n) { return n + 1; }).get(); });
  CHECK(outer.get() == 2);
}

TEST_CASE("then, cancel and the end of a future may all race") {
  Scheduler scheduler{2};
  const auto log = make_active<Log>(scheduler);
  for (int i = 0; i < 5000; ++i) {
    std::atomic<int> ran{0};
    const auto source = log.call([](Log&) { return 1; });
    const auto plain = source.then([&](int) { ++ran; });
    const auto on_object = source.then(log, [&](Log&, int) { ++ran; });
    const int cancelled = (plain.cancel() ? 1 : 0) + (on_object.cancel() ? 1 : 0);
    plain.wait();
    on_object.wait();
    REQUIRE(ran + cancelled == 2);
  }
}

TEST_CASE("when_all gathers values in order") {
  Scheduler scheduler{2};
  const auto log = make_active<Log>(scheduler);
  std::vector<Future<int>> numbers(3);
  for (int i = 0; i < 3; ++i) {
    numbers.at(static_cast<std::size_t>(i)) = log.call(with(Priority{i}), [i](Log&) { return i; });
  }
  CHECK(when_all(numbers).get() == Ints{0, 1, 2});
  CHECK(numbers[1].get() == 1);
  CHECK(when_all(std::vector<Future<int>>{}).get().empty());
  const Future<void> nothing = when_all(std::vector{log.call(&Log::add, 1)});
  const auto [number, box, unit] =
      when_all(numbers[2], log.call([](Log&) { return std::make_unique<int>(7); }), nothing).get();
  CHECK((number == 2 && *box == 7));
}

TEST_CASE("when_all fails with the first failure, and its cancel passes up") {
  const Promise<int> first;
  const Promise<void> second;
  const auto all = when_all(first.future(), second.future());
  SECTION("failure") {
    second.set_error(boom());
    CHECK(text_of(all.error()) == "boom");
    CHECK(first.future().state() == FutureState::pending);
  }
  SECTION("cancel") {
    CHECK(all.cancel());
    CHECK(first.future().state() == FutureState::cancelled);
    CHECK(second.future().state() == FutureState::cancelled);
  }
}

TEST_CASE("when_any gives the index of the first to end, and lets go of the others") {
  const Promise<int> first;
  const Promise<void> second;
  const auto any = when_any(first.future(), second.future());
  CHECK(!any.ready());
  second.set_error(boom());
  CHECK(any.get() == 1);
  CHECK(first.future().then([](int) {}).cancel());
  CHECK(first.future().state() == FutureState::cancelled);
  CHECK_THROWS_AS(when_any(std::vector<Future<int>>{}), std::invalid_argument);
}

TEST_CASE("the first input to end is not overtaken while its thread runs a continuation") {
  const std::size_t early = GENERATE(0U, 1U);
  const bool has_ended_before = GENERATE(false, true);
  const std::vector<Promise<void>> inputs(2);
  const auto fail = [&](std::size_t index, const char* text) {
    inputs[index].set_error(std::make_exception_ptr(std::runtime_error{text}));
    inputs[index].future().error();
  };
  const auto continuation = [&] {
    if (has_ended_before) fail(early, "early");
    const auto any = when_any(inputs[0].future(), inputs[1].future());
    const auto all = when_all(inputs[0].future(), inputs[1].future());
    if (!has_ended_before) fail(early, "early");
    std::thread{fail, 1 - early, "late"}.join();
    CHECK((any.ready() && all.ready()));
    CHECK(any.get() == early);
    CHECK(text_of(all.error()) == "early");
  };
  ready_future().then(continuation).get();
}

TEST_CASE("a ready future has succeeded") {
  CHECK(ready_future().state() == FutureState::succeeded);
  CHECK(*ready_future(std::make_unique<int>(3)).get() == 3);
}

namespace {

// Each round returns the future of the next. The objects take the rounds in turn.
struct AsyncLoop {
  Future<int> round(std::size_t number) {
    const Proxy<int>& object = objects[number % objects.size()];
    return object.call([](int&) {}).then(object, [this, number](int&) {
      if (number == last) return end.future();
      return round(number + 1);
    });
  }

  std::vector<Proxy<int>> objects;
  std::size_t last;
  Promise<int> end{};
};

}  // namespace

TEST_CASE("an asynchronous loop passes on its outcome, and a cancel reaches its last round") {
  Scheduler scheduler{GENERATE(1U, 2U)};
  AsyncLoop loop{{}, 1000};
  for (int i = GENERATE(1, 3); i > 0; --i) loop.objects.push_back(make_active<int>(scheduler));
  const auto outcome = loop.round(0);
  scheduler.wait_idle();
  if (GENERATE(false, true)) {
    outcome.cancel();
    CHECK(!loop.end.set_value(7));
    CHECK_THROWS_AS(outcome.get(), Cancelled);
  } else {
    loop.end.set_value(7);
    CHECK(outcome.get() == 7);
  }
}
