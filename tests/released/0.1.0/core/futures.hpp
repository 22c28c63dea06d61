// Futures, promises, continuations and combinators.
#pragma once

#include <memory>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "log.hpp"

namespace released {

static_assert(std::is_same_v<decltype(std::declval<activo::Future<int>&>().get()), const int&>);
static_assert(std::is_same_v<decltype(std::declval<activo::Future<int>>().get()), int>);

inline activo::Future<int> failed_future() {
  const activo::Promise<int> promise;
  promise.set_error(mishap());
  return promise.future();
}

inline activo::Future<int> cancelled_future() {
  const activo::Promise<int> promise;
  promise.future().cancel();
  return promise.future();
}

inline void check_promises() {
  const activo::Promise<int> promise;
  const activo::Future<int> future = promise.future();
  EXPECT(future.state() == activo::FutureState::pending && !future.ready() && !future.error());
  EXPECT(!future.wait_for(1ms));
  EXPECT_THROWS(std::invalid_argument, promise.set_error(nullptr));
  EXPECT(promise.set_value(1) && !promise.set_value(2) && !promise.set_error(mishap()));
  future.wait();
  EXPECT(future.state() == activo::FutureState::succeeded && future.ready() && !future.error());
  EXPECT(future.wait_for(0s) && future.get() == 1 && !future.cancel());

  activo::Promise<void> signal;
  const activo::Future<void> dropped = signal.future();
  signal = activo::Promise<void>{};
  EXPECT_THROWS(activo::BrokenPromise, dropped.get());
  const activo::Promise<void> moved{std::move(signal)};
  EXPECT(moved.set_value() && moved.future().ready());

  EXPECT(failed_future().state() == activo::FutureState::failed);
  EXPECT(is<Mishap>(failed_future().error()));
  EXPECT_THROWS(Mishap, failed_future().get());
  EXPECT(is<activo::Cancelled>(cancelled_future().error()));
  EXPECT_THROWS(activo::Cancelled, cancelled_future().get());
  EXPECT_THROWS(std::logic_error, activo::Future<int>{}.state());
}

inline void check_taking() {
  const activo::Future<std::string> text = activo::ready_future(std::string{"a"});
  EXPECT(activo::Future<std::string>{text}.get() == "a" && text.get() == "a");
  EXPECT(activo::Future<std::string>{text}.take() == "a");
  EXPECT_THROWS(std::logic_error, text.get());
  EXPECT_THROWS(std::logic_error, text.take());
  EXPECT_THROWS(std::logic_error, text.then([](const std::string&) {}));

  EXPECT(*activo::ready_future(std::make_unique<int>(1)).get() == 1);
  const auto unwrap = [](std::unique_ptr<int> number) { return *number; };
  EXPECT(activo::ready_future(std::make_unique<int>(2)).then(unwrap).get() == 2);
}

inline void check_cancelling() {
  const activo::Promise<void> started;
  activo::Scheduler scheduler;
  const auto log = activo::make_active<Log>(scheduler);
  const auto running = log.call([&](Log&) {
    started.set_value();
    EXPECT(eventually(activo::this_call::cancellation_requested));
    throw activo::Cancelled{};
  });
  const auto waiting = log.call(&Log::add, 'x');
  started.future().wait();
  EXPECT(running.state() == activo::FutureState::running);
  EXPECT(waiting.cancel() && waiting.state() == activo::FutureState::cancelled);
  EXPECT(!running.cancel() && !activo::this_call::cancellation_requested());
  running.wait();
  EXPECT(running.state() == activo::FutureState::cancelled && text_of(log).empty());
}

inline int twice(const int& number) { return 2 * number; }

inline void check_continuations() {
  const activo::Promise<int> promise;
  const activo::Future<int> later = promise.future().then(twice).then(twice);
  EXPECT(!later.ready() && promise.set_value(1) && later.ready() && later.get() == 4);
  EXPECT(activo::ready_future().then([] { return activo::ready_future(5); }).get() == 5);
  EXPECT(is<Mishap>(failed_future().then(twice).error()));
  EXPECT(cancelled_future().then(twice).state() == activo::FutureState::cancelled);

  const auto seven = [](const std::exception_ptr& error) { return is<Mishap>(error) ? 7 : 0; };
  const auto eight = [](const std::exception_ptr&) { return activo::ready_future(8); };
  EXPECT(failed_future().recover(seven).get() == 7 && failed_future().recover(eight).get() == 8);
  EXPECT(activo::ready_future(1).recover(seven).get() == 1);
  EXPECT(cancelled_future().recover(seven).state() == activo::FutureState::cancelled);

  activo::Scheduler scheduler{activo::simulated};
  const auto log = activo::make_active<Log>(scheduler);
  const activo::Future<void> added = activo::ready_future('a').then(log, &Log::add);
  EXPECT(!added.ready() && added.then(log, &Log::read).get() == "a");
}

inline void check_that_cancel_passes_up() {
  const activo::Promise<int> alone;
  EXPECT(alone.future().then(twice).cancel() && !alone.set_value(1));

  const activo::Promise<int> shared;
  const activo::Future<int> other = shared.future().then(twice);
  EXPECT(shared.future().then(twice).cancel() && shared.set_value(1) && other.get() == 2);
}

inline void check_when_all() {
  const activo::Promise<int> slow;
  const activo::Future<std::vector<int>> numbers =
      activo::when_all(std::vector{slow.future(), activo::ready_future(2)});
  const activo::Future<std::tuple<int, std::monostate>> mixed =
      activo::when_all(slow.future(), activo::ready_future());
  EXPECT(is<Mishap>(activo::when_all(std::vector{slow.future(), failed_future()}).error()));
  EXPECT(activo::when_all(std::vector{slow.future(), cancelled_future()}).state() ==
         activo::FutureState::cancelled);
  EXPECT(!numbers.ready() && !mixed.ready() && slow.set_value(1));
  EXPECT(numbers.get() == std::vector{1, 2} && std::get<0>(mixed.get()) == 1);

  const activo::Future<void> none = activo::when_all(std::vector<activo::Future<void>>{});
  EXPECT(none.state() == activo::FutureState::succeeded);
}

inline void check_when_any() {
  const activo::Promise<int> slow;
  const activo::Future<std::size_t> first =
      activo::when_any(std::vector{slow.future(), failed_future()});
  EXPECT(first.get() == 1);
  EXPECT(activo::when_any(slow.future(), slow.future(), activo::ready_future()).get() == 2);
  EXPECT(activo::when_any(cancelled_future()).get() == 0 && !slow.future().ready());
  EXPECT_THROWS(std::invalid_argument, activo::when_any(std::vector<activo::Future<int>>{}));
}

inline void check_that_the_only_worker_cannot_wait() {
  activo::Scheduler scheduler;
  const auto other = activo::make_active<Log>(scheduler);
  const auto wait = [&](Log&) { EXPECT_THROWS(activo::Deadlock, other.call(&Log::read).get()); };
  activo::make_active<Log>(scheduler).call(wait).get();
}

inline void check_futures() {
  check_promises();
  check_taking();
  check_cancelling();
  check_continuations();
  check_that_cancel_passes_up();
  check_when_all();
  check_when_any();
  check_that_the_only_worker_cannot_wait();
}

}  // namespace released
