// The program that check.py looks at in gdb. It stops where it calls stop().
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <thread>

#include <activo/activo.hpp>

#ifdef __cpp_impl_coroutine
#include <activo/coroutine.hpp>
#endif

namespace bank {

using activo::Future;
using activo::Proxy;
using activo::Step;
using activo::StepContext;
using activo::Task;

void stop([[maybe_unused]] const char* place) {}

// check.py reads these as handles that have not been initialised.
std::array<std::size_t, 64> wild;
std::array<const void*, 64> astray;

struct Owner {
  int id = 7;
};
struct Ledger {
  int entries = 3;
};
struct Audit {
  int audits = 5;
};

// A proxy to its Ledger has to find that at an offset, and one to its Audit through a virtual base.
struct Account : Owner, Ledger, virtual Audit {
  int deposit(const char* place, int amount) {
    stop(place);
    return balance += amount;
  }
  int withdraw(int amount) {
    stop("ACTIVO_METHOD");
    return balance -= amount;
  }
  int add_interest(int amount) {
    stop("then");
    return balance += amount;
  }
  Step<int> count(StepContext& /*step*/) const {
    stop("step");
    return activo::done(balance);
  }
  Future<int> forward(const std::string& place) const {
    stop(place.c_str());
    return activo::ready_future(balance);
  }
#ifdef __cpp_impl_coroutine
  Future<void> wait_for(Future<void> gate) const {
    co_await gate;
    stop("coroutine");
  }
#endif

  int balance = 100;
};

struct AccountProxy : Proxy<Account> {
  ACTIVO_METHOD(withdraw)
};

struct Overdrawn : Owner, std::runtime_error {
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): it is a base class.
  Overdrawn() : std::runtime_error{"over the \"limit\""} {}
};

struct Unbuildable {
  Unbuildable() { throw std::runtime_error{"no disk"}; }
};

// It holds a proxy to itself, which a printer must not follow for ever.
struct Loop {
  Proxy<Loop> self;
};

Step<int> count_for_ever(Account& /*account*/, StepContext& step) {
  step.report(3, 10);
  return activo::more_after(std::chrono::hours{1});
}

template <class Error>
Future<int> failed_with(Error error) {
  const activo::Promise<int> promise;
  promise.set_error(std::make_exception_ptr(error));
  promise.future().error();
  return promise.future();
}

void show_futures() {
  const Future<int> empty;
  const activo::Promise<int> promise;
  const Future<int> pending = promise.future();
  const Future<int> number = activo::ready_future(42);
  [[maybe_unused]] const Future<int>& reference = number;
  const Future<std::string> text = activo::ready_future(std::string{"hello"});
  const Future<void> nothing = activo::ready_future();
  const Future<std::string> taken = activo::ready_future(std::string{"gone"});
  taken.take();
  const activo::Promise<int> unwanted;
  const Future<int> cancelled = unwanted.future();
  cancelled.cancel();
  const Future<int> logic = failed_with(std::invalid_argument{"negative"});
  const Future<int> own = failed_with(Overdrawn{});
  const Future<int> timeout = failed_with(activo::Timeout{"too late"});
  const Future<int> odd = failed_with(13);
  stop("futures");
}

void show_proxies() {
  activo::Scheduler scheduler{activo::manual};
  const auto make = [&] { return activo::make_active<Account>(scheduler); };
  const Proxy<Account> empty;
  const AccountProxy derived{make()};
  const auto named = activo::make_active<Account>(scheduler, activo::ObjectOptions{}.name("till"));
  const Proxy<Owner> first_base = named;
  const Proxy<Ledger> second_base = named;
  const Proxy<Audit> virtual_base = named;
  const auto weak = named.weak();
  const auto gone = make().weak();
  const auto pool = activo::make_pool<Owner>(scheduler, 2);
  const auto loop = activo::make_active<Loop>(scheduler);
  loop.post([loop](Loop& inside) { inside.self = loop; });
  const auto destroyed = make();
  destroyed.shutdown();
  const auto unbuildable = activo::make_active_async<Unbuildable>(scheduler);
  const auto refused = unbuildable.call([](Unbuildable&) {});
  const auto held = make();
  held.post(activo::with(activo::when([](const Account&) { return false; })), [](Account&) {});
  held.post(activo::with(activo::after(std::chrono::hours{1})), [](Account&) {});
  const auto flying = make();
  flying.post([&](Account&) { return scheduler.timer(std::chrono::hours{1}); });
  scheduler.run_for(std::chrono::seconds{10});
  refused.error();
  const auto unbuilt = activo::make_active_async<Account>(scheduler);
  const auto closing = make();
  closing.post([](Account&) {});
  closing.shutdown();
  const auto queued = make();
  queued.post([](Account&) {});
  queued.post([](Account&) {});
  stop("proxies");
  loop.shutdown();
  scheduler.shutdown(activo::Shutdown::cancel);
  stop("shut down");
}

void show_tasks() {
  activo::Scheduler scheduler{activo::manual};
  const auto account = activo::make_active<Account>(scheduler);
  const Task<int> empty;
  const Task<int> running = account.start(count_for_ever);
  const Task<int> suspended = account.start(count_for_ever);
  const Task<int> cancelled = account.start(count_for_ever);
  const Task<int> done =
      account.start([](Account&, StepContext&) -> Step<int> { return activo::done(9); });
  const Task<int> failed =
      account.start([](Account&, StepContext&) -> Step<int> { throw Overdrawn{}; });
  // The second run of this task shares the value of the first.
  Task<int> resumed;
  resumed = account.start([&](Account&, StepContext&) -> Step<int> {
    resumed.cancel();
    resumed.resume();
    return activo::done(8);
  });
  scheduler.run_for(std::chrono::seconds{10});
  failed.future().error();
  suspended.suspend();
  cancelled.cancel();
  scheduler.run_for(std::chrono::seconds{10});
  const Future<int> paused = suspended.future();
  const Task<int> pending = account.start(count_for_ever);
  stop("tasks");
  scheduler.shutdown(activo::Shutdown::cancel);
}

// The worker is inside one call, and the next is still in its inbox.
void show_busy(const Proxy<Account>& busy) {
  const activo::Promise<void> entered;
  std::atomic<bool> may_leave{false};
  const Future<void> running = busy.call([&](Account&) {
    entered.set_value();
    while (!may_leave) std::this_thread::yield();
  });
  entered.future().get();
  const Future<void> behind = busy.call([](Account&) {});
  running.cancel();
  stop("busy");
  may_leave = true;
  behind.get();
}

void show_stacks(const AccountProxy& account) {
  account.call(&Account::deposit, "call", 1).get();
  account.post(&Account::deposit, "post", 1L);  // The conversion must give no warning.
  account.withdraw(1).get();
  account.call(&Account::forward, "returns a future").get();
  activo::ready_future(1).then(account, &Account::add_interest).get();
  account.start(&Account::count).future().get();
#ifdef __cpp_impl_coroutine
  const activo::Promise<void> gate;
  const Future<void> resumed = account.call(&Account::wait_for, gate.future());
  account.call([&](Account&) { gate.set_value(); }).get();
  resumed.get();
#endif
}

}  // namespace bank

int main() {
  bank::wild.fill(0x5a5a5a5a);
  bank::astray.fill(bank::astray.data());
  bank::show_futures();
  bank::show_proxies();
  bank::show_tasks();
  activo::Scheduler scheduler;
  const bank::AccountProxy account{activo::make_active<bank::Account>(scheduler)};
  bank::show_busy(account);
  bank::show_stacks(account);
}
