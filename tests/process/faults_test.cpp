// Makes each allocation, copy and callback throw in turn. It replaces the allocator, so it has a
// program of its own.
#define ACTIVO_DETAIL_NO_SLABS 1

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <new>
#include <optional>

#include <activo/mq/mq.hpp>
#include <activo/trace.hpp>

#ifdef __cpp_impl_coroutine
#include <activo/coroutine.hpp>
#endif
#if __has_include(<asio/cancellation_signal.hpp>)
#include <activo/asio.hpp>
#include <asio/bind_executor.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#endif

#include "support/stderr.hpp"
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

struct BrittleRanks {
  std::int64_t rank(const MessageInfo& info) const { return may_fail(Fault::callback), info.tag; }
  void started(const MessageInfo& /*info*/, std::int64_t /*rank*/) const {
    may_fail(Fault::callback);
  }
};

struct Subject : Brittle {
  Brittle echo(const Brittle& value, std::atomic<int>* runs) { return ++*runs, value; }
  bool is_open() const { return may_fail(Fault::callback), open; }
  bool open = false;
};

struct Shell {
  long before = 0;
};
struct Grown : Shell, Subject {
  explicit Grown(const Brittle& /*argument*/) { may_fail(Fault::callback); }
};

// A program that goes on after whatever throws at it. Its own books need no memory.
class Program {
 public:
  explicit Program(bool has_threads) {
    if (has_threads) {
      attempt([&] {
        const auto set_up = [](std::size_t) { may_fail(Fault::callback); };
        scheduler_.emplace(
            2U, brittle_order,
            SchedulerOptions{}.name("a name too long to be inline").on_thread_start(set_up));
      });
    } else {
      attempt([&] { scheduler_.emplace(simulated, brittle_order); });
    }
  }

  // The features of methods that wait, and those for looking inside.
  void run_waiting() {
    if (!scheduler_) return;
    attempt([&] { scheduler_->on_error([](const std::exception_ptr&) {}); });
    attempt([&] { never_.emplace(); });
    if (!never_) return;
    scheduler_->suspend();
    attempt([&] { fly(make_active<Subject>(*scheduler_, ObjectOptions{}.max_in_flight(2))); });
    attempt([&] { fly(make_pool<Subject>(*scheduler_, 2, ObjectOptions{}.max_in_flight(3))); });
    attempt([&] { wait_in_a_circle(); });
    attempt([&] { scheduler_->objects(); });
    scheduler_->resume();
    scheduler_->wait_idle();
    attempt([&] { scheduler_->objects(); });
    attempt([&] { go_through_asio(); });
    attempt([&] {
      const Promise<void> unwanted;
      unwanted.on_cancel([held = Brittle{}] { may_fail(Fault::callback); });
      make_active<Subject>(*scheduler_).post([future = unwanted.future()](Subject&) {
        future.cancel();
      });
      scheduler_->wait_idle();
    });
    never_->set_value();
    scheduler_->wait_idle();
  }

  void run() {
    if (!scheduler_) return;
    attempt([&] {
      scheduler_->on_error([](const std::exception_ptr&) { may_fail(Fault::callback); });
    });
    attempt([&] { scheduler_->on_wake([] { may_fail(Fault::callback); }); });
    scheduler_->suspend();
    attempt([&] { never_.emplace(); });
    attempt([&] { use(make_active<Subject>(*scheduler_)); });
    attempt([&] { use(make_pool<Subject>(*scheduler_, 2)); });
    attempt([&] { overflow(); });
    attempt([&] { live_and_close(); });
    attempt([&] { take_load(); });
    attempt([&] { keep_time(); });
    attempt([&] { scheduler_->set_strategy(PriorityAndLIFO{}); });
    attempt([&] { scheduler_->set_strategy(FairShare{}.weight(1, 2)); });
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
    scheduler_->shutdown(Shutdown::finish);
    never_.reset();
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

  // A continuation that counts its run.
  static auto relay(std::atomic<int>* runs) {
    return [runs, held = Brittle{}](const auto&...) {
      return ++*runs, may_fail(Fault::callback), held;
    };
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
    call(proxy, with(timeout(-1s)));
    for (int i = 0; i < 2; ++i) call(proxy, with(when(&Subject::is_open))).may_drop = true;
    call(proxy, with(when([held = Brittle{}](const Subject& s) { return s.is_open(); }))).may_drop =
        true;
    attempt([&] { proxy.post(with(tag(9)), [](Subject& s) { s.open = true; }); });
    if (const auto& source = call(proxy, with()).future) continue_from(*source, proxy);
    start_task(proxy);
  }

  void continue_from(const Future<Brittle>& source, const Proxy<Subject>& proxy) {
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
    track([&](auto* runs) {
      // Cancelled while it runs, so that the cancel goes on into the chain that it returns.
      return proxy.call([this, slot = &slots_.at(used_ - 1), next = relay(runs)](Subject&) {
        auto chain = never_.value().future().then(next);
        slot->future->cancel();
        return chain;
      });
    }).may_drop = true;
    Slot& unwanted = track([&](auto* runs) { return source.then(relay(runs)); });
    unwanted.may_drop = true;
    std::optional<Future<void>> shield;
    attempt([&] { shield = source.then([](const Brittle&) {}); });
    if (shield && unwanted.future) attempt([&] { unwanted.future->cancel(); });
  }

  void start_task(const Proxy<Subject>& proxy) {
    Task<Brittle, Brittle>& task = task_;
    Slot& slot = track([&](auto* runs) {
      task = proxy.start(with(timeout(1h), suspended),
                         [this, runs, steps = 0, held = Brittle{}](
                             Subject&, StepContext& step) mutable -> Step<Brittle, Brittle> {
                           step.report(1, 1);
                           if (++steps == 1) return more(held);
                           if (steps == 2) return more_when(ready_future());
                           // The result then goes to two runs.
                           if (steps == 3) ++*runs, task_.cancel(), task_.resume();
                           return done(held);
                         });
      return task.future();
    });
    if (!slot.future) return;
    attempt([&] { task.on_progress([](Progress) { may_fail(Fault::callback); }); });
    attempt([&] { task.on_partial([](const Brittle&) { may_fail(Fault::callback); }); });
    attempt([&] { task.set_priority(Priority::high); });
    task.cancel();
    slot.may_drop = true;
    attempt([&] { slot.future = task.resume(); });
  }

  void overflow() {
    const auto full = make_active<Subject>(
        *scheduler_, ObjectOptions{}.name("a name too long to be inline").capacity(1));
    for (int i = 0; i < 2; ++i) call(full, with());
  }

  void live_and_close() {
    const Proxy<Subject> grown =
        make_active_async<Grown>(*scheduler_, ObjectOptions{}.inherit_priority(), Brittle{});
    call(grown.weak(), with(Priority::high));
    track([&](auto* runs) {
      return grown.call([runs](Subject&) {
        this_call::object_name();
        return this_call::self<Grown>().call(&Subject::echo, Brittle{}, runs);
      });
    });
    track([&](auto* runs) { return ready_future().then(grown.weak(), relay(runs)); });
    track([&](auto* runs) { return grown.shutdown(Shutdown::finish).then(relay(runs)); });
  }

  void take_load() {
    const auto full = make_active<Subject>(
        *scheduler_, ObjectOptions{}.capacity(2, Overflow::drop_oldest).strategy(BrittleRanks{}));
    call(full, with()).may_drop = true;
    for (int i = 0; i < 2; ++i) call(full, with(replace(1))).may_drop = true;
    for (const auto& target : {full, make_active<Subject>(*scheduler_)}) {
      const auto& waiting = call(target, with()).future;
      if (waiting) attempt([&] { waiting->set_priority(Priority::high); });
    }
    Slot& post = slots_.at(used_++);
    attempt([&] {
      full.post_when_room(&Subject::echo, Brittle{}, &post.runs);
      post.posted = true;
    });
  }

  void keep_time() {
    const auto proxy = make_active<Subject>(*scheduler_);
    track([&](auto* runs) { return scheduler_->timer(0s).then(relay(runs)); });
    track([&](auto* runs) { return scheduler_->timer(1h).then(relay(runs)); }).may_drop = true;
    track([&](auto* runs) {
      const auto once = [](Subject&, const Brittle&, const Proxy<Subject>&) {
        throw Error{"stop"};
      };
      return proxy.every(1h, with(after(0s)), once, Brittle{}, proxy)
          .then([] { return Brittle{}; })
          .recover(proxy, relay(runs));
    });
    const auto& source = call(proxy, with()).future;
    if (!source) return;
    track([&](auto* runs) { return source->finally(relay(runs)); });
    track([&](auto* runs) { return source->finally(proxy, relay(runs)); });
    track([&](auto* runs) { return source->within(*scheduler_, 1h).then(relay(runs)); });
  }

  template <class Target>
  void fly(const Target& target) {
    for (int i = 0; i < 4; ++i) {
      track([&](auto* runs) {
        return target.call([this, next = relay(runs)](Subject&) {
          return never_->future().then(next).shielded();
        });
      });
    }
    call(target, with(interleave));
#ifdef __cpp_impl_coroutine
    for (int i = 0; i < 3; ++i) {
      track([&](auto* runs) {
        return target.call([runs](Subject&) -> Future<Brittle> {
          co_await this_call::scheduler().timer(0s);
          co_return ++*runs, Brittle{};
        });
      });
    }
#endif
  }

  // Without the memory to find the cycle, only the shutdown ends it.
  void wait_in_a_circle() {
    const auto one = make_active<Subject>(*scheduler_, ObjectOptions{}.max_in_flight(1));
    track([&](auto* runs) {
      return one.call([one, runs](Subject&) { return one.call(&Subject::echo, Brittle{}, runs); });
    }).may_drop = true;
  }

  void go_through_asio() {
#if __has_include(<asio/cancellation_signal.hpp>)
    // Asio's set-up for a thread and a process is made once, and is not ours to test.
    const Fault fault = armed.exchange(Fault::none);
    asio::io_context io;
    asio::steady_timer timer{io, 1h};
    armed = fault;
    track([&](auto* runs) { return asio::post(io, as_future).then(relay(runs)); });
    attempt([&] { timer.async_wait(as_future).cancel(); });
    const auto ignore = [](const std::exception_ptr&, const Brittle&) {};
    attempt([&] { async_get(ready_future(Brittle{}), asio::bind_executor(io, ignore)); });
    for (int i = 0; i < 3; ++i) attempt([&] { io.poll(); });
#endif
  }

  void wait_inside() {
    const auto proxy =
        make_active<Subject>(*scheduler_, ObjectOptions{}.capacity(1, Overflow::block));
    proxy.call([&](Subject&) {
      for (int i = 0; i < 2; ++i) call(proxy, with());
      attempt([&] { scheduler_->run_for(0s, nested); });
    });
    scheduler_->wait_idle();
  }

  std::array<Slot, 60> slots_;
  std::size_t used_ = 0;
  std::optional<Promise<void>> never_;
  Task<Brittle, Brittle> task_;
  std::optional<Scheduler> scheduler_;
};

}  // namespace

#include "support/replace_allocator.hpp"

TEST_CASE("whatever throws, no message is lost and the scheduler lives") {
  const Fault fault =
      GENERATE(Fault::allocation, Fault::allocations_from_then_on, Fault::copy, Fault::callback);
  const bool has_threads = GENERATE(false, true);
  const bool waits = GENERATE(false, true);
  long turn = 0;
  for (bool struck = true; struck; ++turn) {
    CAPTURE(fault, has_threads, waits, turn);
    const long blocks_before = blocks;
    std::string wrong;
    {
      countdown = turn;
      armed = fault;
      Program program{has_threads};
      waits ? program.run_waiting() : program.run();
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

TEST_CASE("a queue in memory stays whole, whichever allocation fails") {
  const Fault fault = GENERATE(Fault::allocation, Fault::allocations_from_then_on);
  mq::QueueOptions options{20ms, 1000};
  options.max_length = 3;
  std::vector<mq::Message> batch{{"a", "1"}, {"b", "2"}, {"c", "3"}};
  for (mq::Message& message : batch) message.session = "a name too long to be inline";
  long turn = 0;
  for (bool struck = true; struck; ++turn) {
    CAPTURE(fault, turn);
    const mq::Queue queue = mq::MemoryBroker{}.open("q", options);
    std::string seen;
    const auto drain = [&] {
      if (auto delivery = queue.receive(0s)) {
        if (!contains(seen, delivery->message().body)) seen += delivery->message().body;
        try {
          delivery->complete();
        } catch (const mq::LockLost&) {  // It is short, since each lost claim waits for it.
        }
      }
      const mq::Counts left = queue.counts();
      return left.ready + left.locked == 0;
    };
    countdown = turn;
    armed = fault;
    try {
      queue.send(batch);
      while (!drain() && countdown >= 0) {
      }
    } catch (const std::bad_alloc&) {
    }
    armed = Fault::none;
    struck = countdown < 0;
    queue.send(batch);  // These are duplicates, unless the first send failed.
    REQUIRE(eventually(drain));
    REQUIRE(seen == "abc");
  }
  CHECK(turn > 10);
}

TEST_CASE("a processor loses no message, whichever allocation fails") {
  mq::ProcessorOptions options;
  options.retry_delay = 1ms;
  options.on_error = [](const std::exception_ptr&) {};
  long turn = 0;
  for (bool struck = true; struck; ++turn) {
    CAPTURE(turn);
    const mq::Queue queue = mq::MemoryBroker{}.open("q", {100ms, 1000});
    std::atomic<int> handled{0};
    const mq::Processor processor{
        queue, [&](mq::Delivery& d) { handled |= std::stoi(d.message().body); }, options};
    const auto is_done = [&](int all) {
      const mq::Counts left = queue.counts();
      return (handled & all) == all && left.ready + left.locked + left.scheduled == 0;
    };
    queue.send(mq::Message{"1"});
    REQUIRE(eventually([&] { return is_done(1); }));
    countdown = turn;
    armed = Fault::allocation;
    int sent = 1;
    try {
      queue.send(mq::Message{"2"});
      sent |= 2;
    } catch (const std::bad_alloc&) {
    }
    const bool went_on = eventually([&] { return countdown < 0 || is_done(sent); });
    armed = Fault::none;
    struck = countdown < 0;
    REQUIRE(went_on);
    queue.send(mq::Message{"4"});
    REQUIRE(eventually([&] { return is_done(sent | 4); }));
  }
  CHECK(turn > 10);
}

TEST_CASE("a failure that no one can see is printed, whatever was thrown") {
  const std::string printed = stderr_of([] {
    const Promise<void> go;
    go.future().then([] { throw 42; });
    go.set_value();
    const mq::Queue queue = mq::MemoryBroker{}.open("q", {30s, 1});
    const mq::Processor processor{queue, [](mq::Delivery&) { throw Error{"by a handler"}; }};
    queue.send({mq::Message{"a"}, mq::Message{"b", "two\nlines"}});
    eventually([&] { return queue.counts().dead == 2; });
  });
  CHECK(stderr_of([] {
          Scheduler scheduler;
          make_active<Log>(scheduler, ObjectOptions{}.name("ledger")).post(&Log::fail);
        }) == "activo: unhandled failure: boom (in 'ledger')\n");
  CHECK(printed ==
        "activo: unhandled failure: an exception that is no std::exception\n"
        "activo: unhandled failure: by a handler (in the queue 'q', message 1)\n"
        "activo: unhandled failure: by a handler (in the queue 'q', message 2 with the id "
        "'two?lines')\n");
}
