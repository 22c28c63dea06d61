// Uses futures as C++20 coroutines, as the documentation of 0.1.0 describes them.
#include <coroutine>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include <activo/activo.hpp>
#include <activo/coroutine.hpp>

#include "check.hpp"

namespace released {
namespace {

using activo::Future;
using activo::FutureState;
using activo::Promise;

Future<int> plus_one(Future<int> number) { co_return co_await number + 1; }

Future<void> store(Future<std::unique_ptr<int>> boxed, int& target) {
  target = -1;
  target = *co_await boxed;
}

Future<std::string> outcome_of(Future<int> number) {
  try {
    co_await number;
    co_return std::string{"value"};
  } catch (const activo::Cancelled&) {
    const bool asked = activo::this_call::cancellation_requested();
    co_return std::string{asked ? "asked to cancel" : "cancelled"};
  } catch (const Mishap&) {
    co_return std::string{"mishap"};
  }
}

struct Basket {
  Future<std::string> add(const std::string& item, Future<int> price) {
    const std::thread::id home = std::this_thread::get_id();
    const int paid = co_await price;
    EXPECT(std::this_thread::get_id() == home);
    total += paid;
    co_return item + ' ' + std::to_string(total);
  }

  int total = 0;
};

// A coroutine type of the user's own.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Detached store_detached(Future<int> number, int& target) { target = co_await number; }

void check_values() {
  EXPECT(plus_one(activo::ready_future(1)).get() == 2);

  int target = 0;
  const Promise<std::unique_ptr<int>> boxed;
  const Future<void> stored = store(boxed.future(), target);
  EXPECT(target == -1 && !stored.ready());
  boxed.set_value(std::make_unique<int>(5));
  EXPECT(target == 5 && stored.state() == FutureState::succeeded);

  const Promise<int> number;
  store_detached(number.future(), target);
  number.set_value(6);
  EXPECT(target == 6);
}

void check_failure_and_cancellation() {
  const Promise<int> failing;
  const Future<std::string> caught = outcome_of(failing.future());
  const Future<int> uncaught = plus_one(failing.future());
  failing.set_error(mishap());
  EXPECT(caught.get() == "mishap" && is<Mishap>(uncaught.error()));

  const Promise<int> withdrawn;
  const Future<std::string> told = outcome_of(withdrawn.future());
  withdrawn.future().cancel();
  EXPECT(told.get() == "cancelled");

  const Promise<int> awaited;
  const Future<std::string> asked = outcome_of(awaited.future());
  asked.cancel();
  EXPECT(asked.get() == "asked to cancel" && awaited.future().state() == FutureState::cancelled);
}

void check_on_an_object() {
  const Promise<int> price;
  activo::Scheduler scheduler;
  auto basket = activo::make_active<Basket>(scheduler);
  const std::string item(100, 'x');
  const Future<std::string> added = basket.call(&Basket::add, item, price.future());
  // Other calls run while it waits, and it keeps its object and its arguments alive.
  basket.call([](Basket& self) { self.total = 10; }).get();
  basket = {};
  scheduler.wait_idle();
  price.set_value(4);
  EXPECT(added.get() == item + " 14");
}

void check_shutdown() {
  const Promise<int> price;
  activo::Scheduler scheduler;
  const auto added =
      activo::make_active<Basket>(scheduler).call(&Basket::add, "pear", price.future());
  scheduler.wait_idle();
  scheduler.shutdown();
  EXPECT(added.state() == FutureState::cancelled);
}

void check_in_a_pool() {
  activo::Scheduler scheduler{activo::simulated};
  const auto pool = activo::make_pool<Basket>(scheduler, 1);
  EXPECT(pool.call(&Basket::add, "pear", activo::ready_future(4)).get() == "pear 4");
}

}  // namespace
}  // namespace released

int main() {
  released::check_values();
  released::check_failure_and_cancellation();
  released::check_on_an_object();
  released::check_shutdown();
  released::check_in_a_pool();
}
