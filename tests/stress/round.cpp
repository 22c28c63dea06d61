#include "stress/round.hpp"

#include <deque>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <activo/trace.hpp>

#include "stress/cell.hpp"

namespace stress {
namespace {

using namespace std::chrono_literals;
using Dice = std::mt19937_64;

// A manual scheduler's thread, which drives only when it is woken or a timer is due.
class Driver {
 public:
  Driver(Scheduler& scheduler, bool nests)
      : thread_([this, &scheduler, nests] { drive(scheduler, nests); }) {}
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver() {
    signal(stopped_);
    thread_.join();
  }

  void wait_started() const { started_.future().wait_for(1h); }

 private:
  void signal(bool& flag) {
    const std::lock_guard lock{mutex_};
    flag = true;
    changed_.notify_one();
  }

  void drive(Scheduler& scheduler, bool nests) {
    scheduler.on_wake([this] { signal(woken_); });
    for (bool stopped = false; !stopped;) {
      nests ? static_cast<void>(scheduler.run_for(0s, nested))
            : static_cast<void>(scheduler.run_one());
      started_.set_value();
      const Clock::time_point limit = scheduler.next_timer().value_or(scheduler.now() + 1h);
      std::unique_lock lock{mutex_};
      changed_.wait_until(lock, limit, [&] { return std::exchange(woken_, false) || stopped_; });
      stopped = stopped_;
    }
    scheduler.on_wake(nullptr);
  }

  Promise<void> started_;
  detail::Mutex mutex_;
  detail::Condition changed_;
  bool woken_ = false;
  bool stopped_ = false;
  detail::Thread thread_;
};

struct Cells {
  std::array<Proxy<Cell>, 2> plain;
  Proxy<Cell> rejecting;
  Proxy<Cell> blocking;
  Pool<Cell> pool;
  Proxy<Cell> dropping;  // It has a strategy of its own, and hands on priorities.
  Proxy<Cell> closing;   // Any sender may shut it down.
};

struct Plan {
  bool keeps_order;  // The strategy stays the default.
  bool is_cut;       // Shutdown comes while the senders are at work.
  Shutdown how;
  bool is_manual;
};

// One thread's actions, and the books on them.
class Sender {
 public:
  Sender(std::uint64_t seed, Scheduler& scheduler, Plan plan, Cells cells)
      : dice_(seed), scheduler_(scheduler), plan_(plan), cells_(std::move(cells)) {}

  void work(int actions) {
    while (actions-- > 0) act();
    // Nothing but the sends themselves may be needed to wake a worker for these.
    for (const Sent& sent : sent_) {
      if (sent.ends_alone) sent.future.wait();
    }
    for (const Future<void>& future : ends_alone_) future.wait();
    for (const ForRoom& waiting : rooms_) waiting.room.wait();
    for (const Climbing& climbing : tasks_) {
      while (!plan_.is_cut && !reaches_top(climbing.task.resume())) {
      }
    }
    cells_ = {};
  }

  // After shutdown. Returns how many failures the error handler must have heard.
  long audit() {
    long unseen = 0;
    for (const Posted& post : posted_) {
      const long runs = post.ticket.runs.get();
      const bool may_drop = plan_.how == Shutdown::cancel;
      expect(runs == post.accepted || (runs == 0 && may_drop), "a post runs if it was accepted");
      unseen += post.ticket.throws ? runs : 0;
    }
    for (const Sent& sent : sent_) audit(sent);
    for (const ForRoom& waiting : rooms_) {
      expect(waiting.ticket.runs.get() == 0 || !waiting.room.error(),
             "a call that got no room does not run");
    }
    for (const Future<long>& future : kept_) expect(future.ready(), "shutdown ends every chain");
    for (Climbing& climbing : tasks_) {
      gather(climbing);
      expect(climbing.task.future().ready(), "shutdown ends every task");
      const bool succeeded = climbing.task.future().state() == FutureState::succeeded;
      expect(!succeeded || climbing.height == Climb::goal, "a task loses no partial");
    }
    return unseen;
  }

 private:
  struct Posted {
    const Ticket& ticket;
    long accepted;
  };
  struct Sent {
    Ticket& ticket;
    Future<long> future;
    bool ends_alone;
    bool must_run;
    bool withdrawn = false;
    long continuations = 0;
  };
  struct ForRoom {
    const Ticket& ticket;
    Future<void> room;
  };
  struct Climbing {
    Task<long, long> task;
    long height = 0;
  };

  std::size_t roll(std::size_t bound) { return dice_() % bound; }
  std::chrono::microseconds moment() { return std::chrono::microseconds{roll(300)}; }
  Priority priority() { return Priority{static_cast<int>(roll(3)) - 1}; }
  const Proxy<Cell>& plain() { return cells_.plain.at(roll(2)); }

  Ticket& ticket() {
    Ticket& made = tickets_.emplace_back();
    made.number = static_cast<long>(tickets_.size());
    made.throws = roll(8) == 0;
    return made;
  }

  template <class Target, class Options>
  void call(const Target& target, Options options, Ticket& made, bool ends_alone, bool must_run) {
    sent_.push_back(
        {made, target.call(options, &Cell::serve, &made, Counted{}), ends_alone, must_run});
  }

  void act() {
    const std::size_t choice = roll(30);
    if (choice >= 27) return use_time();
    if (choice >= 24) return use_a_lifetime();
    if (choice >= 20) return send_under_load();
    if (choice < 6) return send_in_order();
    if (choice < 12) return send_on_terms();
    if (choice < 16) return use_a_future();
    if (choice < 19) return use_a_task();
    steer();
  }

  void send_in_order() {
    Ticket& made = ticket();
    const std::size_t cell = roll(2);
    const std::size_t level = roll(2);
    if (plan_.keeps_order) made.line = &lines_.at(cell * 2 + level);
    const auto options = with(level == 0 ? Priority::normal : Priority::high);
    if (roll(2) == 0) return call(cells_.plain.at(cell), options, made, true, true);
    posted_.push_back({made, cells_.plain.at(cell).post(options, &Cell::serve, &made, Counted{})});
  }

  void send_on_terms() {
    Ticket& made = ticket();
    switch (roll(9)) {
      case 0: {
        const auto delay = moment();
        made.not_before = detail::clock_now() + delay;
        return call(plain(), with(after(delay)), made, true, true);
      }
      case 1:
        return call(plain(), with(after(1h)), made, false, false);
      case 2:
        made.guarded = true;
        return call(plain(), with(when(&Cell::is_open), timeout(moment())), made, true, false);
      case 3:
        made.guarded = true;
        call(plain(), with(priority(), when(&Cell::is_open)), made, false, false);
        return static_cast<void>(plain().post(&Cell::set_open, roll(3) != 0));
      case 4:
        return call(cells_.rejecting, with(priority()), made, true, false);
      case 5:
        return call(cells_.blocking, with(priority()), made, true, true);
      case 6:
        return call(cells_.pool, with(timeout(moment())), made, true, false);
      case 7:
        made.line = &lines_.back();
        return call(cells_.pool, with(priority(), key(this)), made, true, true);
      default: {
        const auto forward = [to = plain(), &made](Cell&) {
          return to.call(&Cell::serve, &made, Counted{});
        };
        sent_.push_back({made, plain().call(forward), true, true});
      }
    }
  }

  void send_under_load() {
    Ticket& made = ticket();
    const auto options = with(priority(), tag(static_cast<std::int64_t>(roll(3))));
    const std::size_t choice = roll(6);
    if (choice == 0) return call(cells_.dropping, options, made, true, false);
    if (choice == 1)
      return call(plain(), with(options, replace(roll(2)), after(moment())), made, true, false);
    if (choice == 2)
      return call(cells_.pool, with(replace(roll(2)), key(roll(2))), made, true, false);
    const Proxy<Cell>& full = choice == 3   ? cells_.rejecting
                              : choice == 4 ? cells_.blocking
                                            : cells_.dropping;
    const auto limit = timeout(roll(4) == 0 ? moment() : 1h);
    // The time-out may also pass once it has been accepted, and the error handler then hears of it.
    rooms_.push_back(
        {made, roll(2) == 0
                   ? full.post_when_room(with(options, limit), &Cell::serve, &made, Counted{})
                   : plain().call([full, &made](Cell&) {
                       return full.post_when_room(&Cell::serve, &made, Counted{});
                     })});
    if (roll(3) == 0) rooms_.back().room.set_priority(priority());
    if (roll(4) == 0) rooms_.back().room.cancel();
  }

  void use_a_lifetime() {
    Ticket& made = ticket();
    switch (roll(6)) {
      case 0:
        if (roll(3) == 0) ends_alone_.push_back(cells_.closing.shutdown(Shutdown::drain));
        return;
      case 1:
      case 2:
        return posted_.push_back(
            {made, cells_.closing.weak().post(&Cell::serve, &made, Counted{})});
      case 3: {
        const auto again = [&made](Cell&) {
          return this_call::self<Cell>().call(&Cell::serve, &made, Counted{});
        };
        return sent_.push_back({made, make_active<Cell>(scheduler_).call(again), true, true});
      }
      default: {
        const bool fails = roll(3) == 0;
        const Proxy<Cell> brief =
            make_active_async<WalledCell>(scheduler_, ObjectOptions{}.name("walled"), fails);
        call(brief, with(priority()), made, true, false);
        kept_.push_back(
            sent_.back().future.then(brief.weak(), [](Cell& cell, long) { return ++cell.served; }));
        kept_.push_back(brief
                            .start([climb = Climb{dice_()}](Cell&, StepContext& step) mutable {
                              return climb.invoke(step);
                            })
                            .future());
        if (roll(3) != 0) ends_alone_.push_back(brief.shutdown(static_cast<Shutdown>(roll(3))));
      }
    }
  }

  void use_time() {
    const std::size_t choice = roll(4);
    if (choice == 0) return ends_alone_.push_back(scheduler_.timer(moment()));
    if (choice == 1 && plan_.is_manual) {
      return ends_alone_.push_back(plain().call([this](Cell& cell) {
        expect(cell.inside.add() == 0, "a nested drive leaves the running object alone");
        scheduler_.run_for(0s, nested);
        cell.inside.add(-1);
      }));
    }
    // It stops itself, or it would keep wait_idle() from returning.
    const Future<void> ticking = plain().every(
        moment() + 1us, with(priority()),
        [ticks = 0](Cell& cell, const Counted&) mutable {
          ++cell.served;
          if (++ticks == 3) throw Cancelled{};
        },
        Counted{});
    if (roll(2) == 0) ticking.set_priority(priority());
    if (roll(2) == 0) ticking.cancel();
    ends_alone_.push_back(ticking);
  }

  void use_a_future() {
    if (sent_.empty()) return;
    Sent& sent = sent_[sent_.size() - 1 - roll(std::min<std::size_t>(sent_.size(), 3))];
    const Future<long>& other = sent_[roll(sent_.size())].future;
    const auto ignore = [](const std::exception_ptr&) { return 0L; };
    switch (roll(10)) {
      case 6:
      case 7:
        if (!sent.ticket.line) sent.future.set_priority(priority());
        return;
      case 8:
        sent.must_run = false;
        return kept_.push_back(sent.future.within(scheduler_, moment()));
      case 9:
        ++sent.continuations;
        kept_.push_back(sent.future.finally([&made = sent.ticket] { made.continued.add(); })
                            .finally(plain(), [](Cell& cell) { ++cell.served; })
                            .recover(plain(), [](Cell& cell, const std::exception_ptr&) {
                              return ++cell.served;
                            }));
        if (!sent.ticket.line) kept_.back().set_priority(priority());
        return;
      case 0:
        sent.must_run = false;
        sent.withdrawn = sent.future.cancel() || sent.withdrawn;
        return;
      case 1:
        return sent.ends_alone ? sent.future.wait()
                               : static_cast<void>(sent.future.wait_for(moment()));
      case 2:
        ++sent.continuations;
        when_any(sent.future).then([&made = sent.ticket](std::size_t) { made.continued.add(); });
        return;
      case 3:
        kept_.push_back(sent.future.then(
            plain(), [held = Counted{}](Cell& cell, long) { return ++cell.served; }));
        kept_.push_back(kept_.back().recover(ignore));
        if (roll(2) == 0) sent.must_run = false, kept_.back().cancel();
        return;
      case 4:
        kept_.push_back(
            when_all(sent.future, other).then([](const auto& both) { return std::get<0>(both); }));
        return;
      default:
        when_any(sent.future, other).wait_for(moment());
    }
  }

  void use_a_task() {
    if (tasks_.empty() || roll(6) == 0) {
      const auto options = with(priority(), retry(2, 10us));
      auto on_cell = [climb = Climb{dice_()}](Cell& cell, StepContext& step) mutable {
        return ++cell.served, climb.invoke(step);
      };
      tasks_.push_back({roll(2) == 0
                            ? plain().start(options, on_cell)
                            : start(scheduler_, options, std::make_unique<Climb>(dice_()))});
      if (roll(4) == 0) start_suspended();
    }
    Climbing& climbing = tasks_.back();
    kept_.push_back(climbing.task.future());
    const std::size_t choice = roll(6);
    if (choice == 0) climbing.task.suspend();
    if (choice == 1) climbing.task.cancel();
    if (choice == 2) climbing.task.future().cancel();
    if (choice == 3) climbing.task.recheck();
    if (roll(3) == 0) climbing.task.set_priority(priority());
    if (choice >= 4 || roll(2) == 0) kept_.push_back(climbing.task.resume());
    gather(climbing);
    if (roll(8) == 0) tasks_.pop_back();
  }

  void start_suspended() {
    const auto task = start(scheduler_, with(suspended), std::make_unique<Climb>(dice_()));
    task.on_partial([height = 0L, held = Counted{}](long partial) mutable {
      expect(partial == ++height, "a handler gets each partial");
    });
    kept_.push_back(task.resume());
  }

  bool reaches_top(const Future<long>& run) {
    kept_.push_back(run);
    run.wait();
    return run.state() == FutureState::succeeded;
  }

  static void gather(Climbing& climbing) {
    for (const long partial : climbing.task.take_partials()) {
      expect(partial == ++climbing.height, "partials come once, in order");
    }
    const Progress progress = climbing.task.progress();
    expect(progress.total == progress.done * 2, "progress is read as a pair");
  }

  void steer() {
    switch (roll(6)) {
      case 0:
        scheduler_.suspend();
        send_in_order();
        return scheduler_.resume();
      case 1:
        if (plan_.keeps_order) return plain().recheck();
        return scheduler_.set_strategy(std::array<SortStrategy, 5>{
            PriorityAndLIFO{}, EarliestDeadline{}, FairShare{}, TakingTurns{},
            PriorityAndFIFO{}}.at(roll(5)));
      case 2:
        return scheduler_.wait_idle();
      case 3: {
        const SchedulerStats stats = scheduler_.stats();
        return expect(stats.queued < std::size_t{1} << 30U, "no count of messages is negative");
      }
      default:
        if (const auto again = make_active<Cell>(scheduler_).weak().lock()) again->recheck();
        call(make_active<Cell>(scheduler_), with(), ticket(), true, true);
    }
  }

  void audit(const Sent& sent) const {
    const FutureState state = sent.future.state();
    const bool ran = sent.ticket.runs.get() == 1;
    expect(sent.future.ready(), "shutdown ends every future");
    expect(sent.ticket.continued.get() == sent.continuations, "each continuation runs once");
    expect(!sent.withdrawn || (!ran && state == FutureState::cancelled), "a true cancel() holds");
    expect(ran || !sent.must_run || plan_.is_cut, "a call is not lost");
    if (ran && sent.ticket.throws) {
      expect(state == FutureState::failed, "a call that throws fails");
    } else {
      expect(ran == (state == FutureState::succeeded), "a call succeeds if it ran");
      expect(!ran || sent.future.get() == sent.ticket.number, "a future has its call's result");
    }
  }

  Dice dice_;
  Scheduler& scheduler_;
  Plan plan_;
  Cells cells_;
  std::array<long, 5> lines_{};
  std::deque<Ticket> tickets_;
  std::vector<Posted> posted_;
  std::vector<Sent> sent_;
  std::vector<Climbing> tasks_;
  std::vector<ForRoom> rooms_;
  std::vector<Future<void>> ends_alone_;
  std::vector<Future<long>> kept_;
};

void play(Dice& dice, RoundSize size) {
  const std::size_t workers = dice() % 4;
  const Plan plan{dice() % 3 != 0, dice() % 3 == 0, static_cast<Shutdown>(dice() % 3),
                  workers == 0};
  Count heard;
  std::optional<Scheduler> scheduler;
  std::optional<Driver> driver;
  if (workers > 0) {
    scheduler.emplace(workers);
  } else {
    driver.emplace(scheduler.emplace(manual), dice() % 2 == 0).wait_started();
  }
  scheduler->on_error([&](const std::exception_ptr&) { heard.add(); });
  std::optional<Trace> trace;
  if (dice() % 8 == 0) trace.emplace(*scheduler, 16);

  Cells cells{
      {make_active<Cell>(*scheduler), make_active<Cell>(*scheduler)},
      make_active<Cell>(*scheduler, ObjectOptions{}.capacity(2)),
      make_active<Cell>(*scheduler, ObjectOptions{}.capacity(1, Overflow::block)),
      make_pool<Cell>(*scheduler, 2,
                      dice() % 2 == 0 ? ObjectOptions{} : ObjectOptions{}.strategy(TakingTurns{})),
      make_active<Cell>(*scheduler, ObjectOptions{}
                                        .capacity(3, Overflow::drop_oldest)
                                        .strategy(FairShare{})
                                        .inherit_priority()),
      make_active_async<WalledCell>(*scheduler, ObjectOptions{}.name("walled"), false)};
  std::deque<Sender> senders;
  std::vector<detail::Thread> threads;
  threads.reserve(static_cast<std::size_t>(size.senders));
  for (int i = 0; i < size.senders; ++i) {
    Sender& sender = senders.emplace_back(dice(), *scheduler, plan, cells);
    threads.emplace_back([&sender, size] { sender.work(size.actions); });
  }
  cells = {};
  if (plan.is_cut) {
    detail::sleep_for(
        std::chrono::microseconds{dice() % (100UL * static_cast<unsigned>(size.actions))});
    scheduler->shutdown(plan.how);
  }
  for (detail::Thread& thread : threads) thread.join();
  scheduler->shutdown(plan.how);

  long unseen = 0;
  for (Sender& sender : senders) unseen += sender.audit();
  // It may also hear of a call inside a call, or of a task whose handle was dropped.
  expect(heard.get() >= unseen, "the error handler hears of each failed post");
  const SchedulerStats stats = scheduler->stats();
  expect(stats.queued + stats.held + stats.sleeping + stats.running == 0, "nothing is left");
}

}  // namespace
}  // namespace stress

void play_round(std::uint64_t seed, RoundSize size) {
  stress::replay = "To replay it, set ACTIVO_SEED=" + std::to_string(seed);
  stress::Dice dice{seed};
  stress::play(dice, size);
  stress::expect(Counted::living == 0, "every object and argument is destroyed once");
}
