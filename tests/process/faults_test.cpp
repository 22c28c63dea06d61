// Makes each allocation, copy and callback throw in turn. It replaces the allocator, so it has a
// program of its own.
#define ACTIVO_DETAIL_NO_SLABS 1

#include <array>
#include <cstdlib>
#include <limits>
#include <new>
#include <optional>

#include <activo/trace.hpp>

#include "support/support.hpp"

namespace {

enum class Fault { none, allocation, allocations_from_then_on, copy, callback };

std::atomic<Fault> armed{Fault::none};
std::atomic<long> countdown{0};
std::atomic<long> blocks{0};

void may_fail(Fault here) {
  const bool lasting = here == Fault::allocation && armed == Fault::allocations_from_then_on;
  if (lasting ? --countdown < 0 : armed == here && --countdown == -1) throw std::bad_alloc{};
}

void* allocate(std::size_t size, std::size_t alignment) {
  may_fail(Fault::allocation);
  void* block = nullptr;
  if (posix_memalign(&block, std::max(alignment, sizeof(void*)), size) != 0) throw std::bad_alloc{};
  ++blocks;
  return block;
}

void deallocate(void* block) noexcept {
  if (block) --blocks;
  std::free(block);
}

// It has no move, so that each move is a copy that can throw.
struct Brittle : Counted {
  Brittle() = default;
  Brittle(const Brittle& other) : Counted(other) { may_fail(Fault::copy); }
  Brittle& operator=(const Brittle&) = default;
  ~Brittle() = default;
};

bool brittle_order(const MessageInfo& a, const MessageInfo& b) {
  may_fail(Fault::callback);
  return a.tag < b.tag;
}

struct Subject : Brittle {
  Brittle echo(const Brittle& value, std::atomic<int>* runs) { return ++*runs, value; }
  bool is_open() const { return may_fail(Fault::callback), open; }
  bool open = false;
};

// A program that goes on after whatever throws at it. Its own books need no memory.
class Program {
 public:
  explicit Program(bool has_threads) {
    if (has_threads) {
      attempt([&] { scheduler_.emplace(2U, brittle_order); });
    } else {
      attempt([&] { scheduler_.emplace(simulated, brittle_order); });
    }
  }

  void run() {
    if (!scheduler_) return;
    attempt([&] {
      scheduler_->on_error([](const std::exception_ptr&) { may_fail(Fault::callback); });
    });
    attempt([&] { scheduler_->on_wake([] { may_fail(Fault::callback); }); });
    scheduler_->suspend();
    attempt([&] { use(make_active<Subject>(*scheduler_)); });
    attempt([&] { use(make_pool<Subject>(*scheduler_, 2)); });
    attempt([&] { overflow(); });
    attempt([&] { scheduler_->set_strategy(PriorityAndLIFO{}); });
    std::optional<Trace> trace;
    attempt([&] { trace.emplace(*scheduler_); });
    scheduler_->resume();
    scheduler_->wait_idle();
    attempt([&] { wait_inside(); });
  }

  // With the fault over. Returns what is wrong, or nothing.
  std::string finish() {
    if (!scheduler_) return "";
    if (make_active<int>(*scheduler_, 7).call([](int n) { return n; }).get() != 7) return "it died";
    scheduler_->shutdown();
    for (const Slot& slot : slots_) {
      if (slot.future && !slot.future->ready()) return "a future never ends";
      const bool succeeded = slot.future && slot.future->state() == FutureState::succeeded;
      const bool dropped = slot.future && slot.future->state() == FutureState::cancelled;
      if (slot.runs > 1) return "a call runs twice";
      if (slot.runs == 1 && !slot.future && !slot.posted) return "a call runs though it threw";
      if (slot.runs == 0 && (succeeded || slot.posted)) return "a call is lost";
      if (dropped && !slot.may_drop) return "a call is cancelled for no reason";
    }
    return "";
  }

 private:
  struct Slot {
    std::atomic<int> runs{0};
    std::optional<Future<Brittle>> future;
    bool posted = false;
    bool may_drop = false;
  };

  template <class Work>
  static void attempt(Work work) {
    try {
      work();
    } catch (const std::exception&) {  // Nothing was accepted.
    }
  }

  // `start(runs)` returns a future.
  template <class Start>
  Slot& track(Start start) {
    Slot& slot = slots_.at(used_++);
    attempt([&] { slot.future = start(&slot.runs); });
    return slot;
  }

  template <class Target, class Options>
  Slot& call(const Target& target, Options options) {
    return track([&](auto* runs) { return target.call(options, &Subject::echo, Brittle{}, runs); });
  }

  void use(const Pool<Subject>& pool) {
    for (int i = 0; i < 2; ++i) call(pool, with(key(1)));
  }

  void use(const Proxy<Subject>& proxy) {
    Slot& post = slots_.at(used_++);
    attempt([&] { post.posted = proxy.post(&Subject::echo, Brittle{}, &post.runs); });
    attempt([&] { proxy.post([](Subject&) { throw Error{"for the handler"}; }); });
    // These make more runs than a queue has room for at first.
    for (const int order : {5, 1, 4, 2, 3}) call(proxy, with(tag(order), timeout(1h)));
    for (int i = 0; i < 2; ++i) call(proxy, with(when(&Subject::is_open))).may_drop = true;
    call(proxy, with(when([held = Brittle{}](const Subject& s) { return s.is_open(); }))).may_drop =
        true;
    attempt([&] { proxy.post(with(tag(9)), [](Subject& s) { s.open = true; }); });
    if (const auto& source = call(proxy, with()).future) continue_from(*source, proxy);
    start_task(proxy);
  }

  void continue_from(const Future<Brittle>& source, const Proxy<Subject>& proxy) {
    const auto relay = [](std::atomic<int>* runs) {
      return [runs, held = Brittle{}](const auto&...) {
        return ++*runs, may_fail(Fault::callback), held;
      };
    };
    track([&](auto* runs) { return source.then(relay(runs)); });
    track([&](auto* runs) { return source.then(proxy, relay(runs)); });
    track([&](auto* runs) { return when_all(source, source).then(relay(runs)); });
    track([&](auto* runs) { return when_any(source, source).then(relay(runs)); });
    track([&](auto* runs) {
      return source.then([](const Brittle&) -> Brittle { throw Error{""}; }).recover(relay(runs));
    });
    track([&](auto* runs) {
      return proxy.call(
          [proxy, runs](Subject&) { return proxy.call(&Subject::echo, Brittle{}, runs); });
    });
    Slot& unwanted = track([&](auto* runs) { return source.then(relay(runs)); });
    unwanted.may_drop = true;
    std::optional<Future<void>> shield;
    attempt([&] { shield = source.then([](const Brittle&) {}); });
    if (shield && unwanted.future) attempt([&] { unwanted.future->cancel(); });
  }

  void start_task(const Proxy<Subject>& proxy) {
    Task<Brittle, Brittle> task;
    Slot& slot = track([&](auto* runs) {
      task = proxy.start(with(timeout(1h)),
                         [runs, steps = 0, held = Brittle{}](
                             Subject&, StepContext& step) mutable -> Step<Brittle, Brittle> {
                           step.report(1, 1);
                           if (++steps == 1) return more(held);
                           if (steps == 2) return more_when(ready_future());
                           return ++*runs, done(held);
                         });
      return task.future();
    });
    if (!slot.future) return;
    attempt([&] { task.on_progress([](Progress) { may_fail(Fault::callback); }); });
    task.cancel();
    slot.may_drop = true;
    attempt([&] { slot.future = task.resume(); });
  }

  void overflow() {
    const auto full = make_active<Subject>(
        *scheduler_, ObjectOptions{}.name("a name too long to be inline").capacity(1));
    for (int i = 0; i < 2; ++i) call(full, with());
  }

  void wait_inside() {
    const auto proxy =
        make_active<Subject>(*scheduler_, ObjectOptions{}.capacity(1, Overflow::block));
    proxy.call([&](Subject&) {
      for (int i = 0; i < 2; ++i) call(proxy, with());
    });
    scheduler_->wait_idle();
  }

  std::array<Slot, 32> slots_;
  std::size_t used_ = 0;
  std::optional<Scheduler> scheduler_;
};

}  // namespace

#include "support/replace_allocator.hpp"

TEST_CASE("whatever throws, no message is lost and the scheduler lives") {
  const Fault fault =
      GENERATE(Fault::allocation, Fault::allocations_from_then_on, Fault::copy, Fault::callback);
  const bool has_threads = GENERATE(false, true);
  long turn = 0;
  for (bool struck = true; struck; ++turn) {
    CAPTURE(fault, has_threads, turn);
    const long blocks_before = blocks;
    std::string wrong;
    {
      countdown = turn;
      armed = fault;
      Program program{has_threads};
      program.run();
      armed = Fault::none;
      struck = countdown < 0;
      wrong = program.finish();
    }
    const long leaked = blocks - blocks_before;
    CAPTURE(wrong);
    REQUIRE(wrong.empty());
    REQUIRE(Counted::living == 0);
    REQUIRE(leaked == 0);
  }
  CHECK(turn > 10);
}
