// Each kind of work, by how it ends, when it is cancelled, and what is dropped when.
#include <algorithm>
#include <array>
#include <optional>

#include "support/support.hpp"

namespace lifecycle {

// `late_built` goes by a weak proxy to a base class, to an object that is built on its scheduler.
// `ranked` replaces a call at a capacity that drops, under strategies that rank, and then changes
// its priority. `chained` goes through within, finally and recover.
enum class Kind {
  post,
  call,
  guarded,
  timed,
  task,
  pool,
  late_built,
  ranked,
  chained,
  for_room,
  periodic,
  paused_task
};
enum class Ending { returns, throws, gives_up, too_late };
enum class Cancel { never, before, during, after };
enum class Part { proxy, future, scheduler };

struct Case {
  Kind kind;
  Ending ending;
  Cancel cancel;
  bool drops_early;  // Before the work has had a chance to run.
  Shutdown how;
  bool watched;  // A continuation counts the endings, and so has seen any failure.
  std::array<Part, 3> order;
  bool has_threads;
  bool by_objects;  // Each object is shut down first, in the same way as the scheduler.

  bool is_post() const { return kind == Kind::post || kind == Kind::for_room; }
  bool is_withdrawn() const { return cancel == Cancel::before && !is_post(); }

  // A periodic call has no deadline, and ends only if its tick throws.
  bool exists() const {
    return kind != Kind::periodic || ending == Ending::throws || ending == Ending::gives_up;
  }

  // Whether it plays just as another case does, since it has nothing to cancel or to watch.
  bool is_repeat() const {
    if (is_post()) return cancel != Cancel::never || watched;
    return drops_early && (cancel == Cancel::during || cancel == Cancel::after);
  }

  // Whether it runs if the shutdown comes before its turn.
  bool is_drained() const {
    if (kind == Kind::task || kind == Kind::for_room) return how == Shutdown::finish;
    const bool waits = kind == Kind::guarded || kind == Kind::timed || kind == Kind::periodic ||
                       kind == Kind::paused_task;
    return !waits && how != Shutdown::cancel;
  }

  bool runs() const {
    return ending != Ending::too_late && !is_withdrawn() && (!drops_early || is_drained());
  }

  // The future is a continuation's, so a cancel ends it while the work runs on unseen.
  bool is_cut_off() const {
    return (kind == Kind::chained || kind == Kind::periodic) && cancel == Cancel::during &&
           !drops_early && runs();
  }

  // Nothing where a deadline that has passed races with a cancel or a shutdown.
  std::optional<FutureState> outcome() const {
    if (ending == Ending::too_late) {
      return drops_early || is_withdrawn() ? std::nullopt : std::optional{FutureState::failed};
    }
    if (!runs() || is_cut_off() || ending == Ending::gives_up) return FutureState::cancelled;
    return ending == Ending::returns ? FutureState::succeeded : FutureState::failed;
  }
};

struct Books {
  std::atomic<int> runs{0};
  std::atomic<int> endings{0};
  std::atomic<int> heard{0};
  std::atomic<FutureState> ended_as{FutureState::pending};
  std::atomic<bool> saw_cancel{false};
  bool outlives_shutdown = false;
};

struct Subject : Log, Counted {};
struct Lead {
  int number = 0;
};
struct Larger : Lead, Subject {};

class Play {
 public:
  Play(const Case& given, Books& books) : case_(given), books_(books) {
    case_.has_threads ? scheduler_.emplace(2U) : scheduler_.emplace(simulated);
    scheduler_->on_error([this](const std::exception_ptr&) { ++books_.heard; });
    scheduler_->suspend();
    make_proxy();
    pool_ = make_pool<Subject>(*scheduler_, 2);
    scheduler_->timer(3h).finally(proxy_.weak(), [held = Counted{}](Subject&) {});
    send();
    if (case_.watched && !case_.is_post()) watch();
    if (case_.cancel == Cancel::before) cancel();
    if (!case_.drops_early) let_run();
    for (const Part part : case_.order) drop(part);
  }

 private:
  void make_proxy() {
    ObjectOptions options;
    if (case_.kind == Kind::ranked) {
      scheduler_->set_strategy(FairShare{});
      options.strategy(FairShare{}).inherit_priority().capacity(1, Overflow::drop_oldest);
    }
    if (case_.kind == Kind::for_room) options.capacity(1);
    proxy_ = case_.kind == Kind::late_built ? make_active_async<Larger>(*scheduler_)
                                            : make_active<Subject>(*scheduler_, options);
  }

  Counted work() {
    ++books_.runs;
    if (this_call::object_name().empty()) throw Error{"nameless"};
    if (!case_.has_threads) scheduler_->run_for(0s, nested);
    if (case_.cancel == Cancel::during && !case_.drops_early) cancel();
    books_.saw_cancel = this_call::cancellation_requested();
    if (case_.ending == Ending::throws) throw Error{"boom"};
    if (case_.ending == Ending::gives_up) throw Cancelled{};
    return {};
  }

  void send() {
    const auto limit = timeout(case_.ending == Ending::too_late ? 0h : 1h);
    const auto method = [this](Subject&, const Counted&) { return work(); };
    const auto step = [this, held = Counted{}](Subject&, StepContext&) -> Step<Counted, int> {
      return done(work());
    };
    const auto guard = [held = Counted{}](const Subject& subject) { return subject.open; };
    const auto delay = case_.drops_early ? 30min : 100us;
    switch (case_.kind) {
      case Kind::post:
        proxy_.post(with(limit), method, Counted{});
        break;
      case Kind::call:
        future_ = case_.ending == Ending::too_late ? proxy_.call(with(limit), method, Counted{})
                                                   : proxy_.call(method, Counted{});
        break;
      case Kind::guarded:
        future_ = proxy_.call(with(limit, when(guard)), method, Counted{});
        break;
      case Kind::timed:
        future_ = proxy_.call(with(limit, after(delay)), method, Counted{});
        break;
      case Kind::task:
        task_ = proxy_.start(with(limit), step);
        future_ = task_.future();
        break;
      case Kind::pool:
        future_ = pool_.call(with(limit, key(1)), method, Counted{});
        break;
      case Kind::late_built:
        future_ = proxy_.weak().call(with(limit), [method](Subject& subject) {
          this_call::self<Larger>().post([held = Counted{}](Larger&) {});
          return method(subject, Counted{});
        });
        break;
      case Kind::ranked:
        proxy_.post(method, Counted{});
        proxy_.post(with(replace(1)), method, Counted{});
        future_ = proxy_.call(with(limit, replace(1)), method, Counted{});
        future_.set_priority(Priority::high);
        break;
      case Kind::chained:
        future_ = proxy_.call(with(limit), method, Counted{})
                      .finally([held = Counted{}] {})
                      .within(*scheduler_, 2h)
                      .recover([](const std::exception_ptr& error) -> Counted {
                        std::rethrow_exception(error);
                      });
        break;
      case Kind::for_room:
        proxy_.post(&Log::is_open);
        room_ = proxy_.post_when_room(with(limit), method, Counted{});
        break;
      case Kind::periodic:
        future_ = proxy_.every(delay, method, Counted{}).then([] { return Counted{}; });
        break;
      case Kind::paused_task:
        task_ = proxy_.start(with(limit, suspended), step);
        task_.set_priority(Priority::high);
        task_.on_partial([held = Counted{}](int) {});
        future_ = task_.future();
    }
  }

  void watch() {
    when_any(future_).then([this, watched = future_](std::size_t) {
      books_.ended_as = watched.state();
      ++books_.endings;
    });
  }

  void cancel() const {
    if (!case_.is_post()) future_.cancel();
  }

  void let_run() {
    if (case_.kind == Kind::paused_task && case_.runs()) task_.resume();
    scheduler_->resume();
    scheduler_->wait_idle();
    proxy_.post(&Log::set_open, true);
    if (!case_.is_post()) future_.wait();
    scheduler_->wait_idle();
    if (case_.cancel == Cancel::after) cancel();
  }

  void drop(Part part) {
    if (part == Part::proxy) {
      task_ = {};
      pool_ = {};
      proxy_ = {};
    } else if (part == Part::future) {
      future_ = {};
    } else {
      if (case_.by_objects && proxy_)
        gone_ = when_all(std::vector{proxy_.shutdown(case_.how), pool_.shutdown(case_.how)});
      scheduler_->shutdown(case_.how);
      if (gone_ && !gone_.ready()) books_.outlives_shutdown = true;
      scheduler_.reset();
    }
  }

  const Case& case_;
  Books& books_;
  std::optional<Scheduler> scheduler_;
  Proxy<Subject> proxy_;
  Pool<Subject> pool_;
  Task<Counted, int> task_;
  Future<Counted> future_;
  Future<void> room_;
  Future<void> gone_;
};

// Returns what is wrong, or nothing.
std::string verdict_on(const Case& c) {
  Books books;
  static_cast<void>(Play{c, books});
  if (Counted::living != 0) return "something is not destroyed exactly once";
  if (books.runs != (c.runs() ? 1 : 0)) return "it runs the wrong number of times";
  if (books.outlives_shutdown) return "an object outlives its shutdown";
  const bool has_future = !c.is_post();
  if (books.saw_cancel !=
      (c.runs() && has_future && c.cancel == Cancel::during && !c.drops_early)) {
    return "the call is wrong about being cancelled";
  }
  if (has_future && c.watched) {
    if (books.endings != 1) return "the future does not end exactly once";
    if (books.ended_as != c.outcome().value_or(books.ended_as)) return "the outcome is wrong";
  }
  const auto turn_of = [&](Part part) { return std::find(c.order.begin(), c.order.end(), part); };
  // A future or a task that outlives the scheduler has its failure printed.
  const bool is_task = c.kind == Kind::task || c.kind == Kind::paused_task;
  const bool goes_in_time = turn_of(Part::future) < turn_of(Part::scheduler) &&
                            (!is_task || turn_of(Part::proxy) < turn_of(Part::scheduler));
  const bool unseen = !has_future || (!c.watched && goes_in_time);
  const int failures =
      (c.is_cut_off() ? c.ending == Ending::throws : unseen && c.outcome() == FutureState::failed)
          ? 1
          : 0;
  // A wait for room that times out tells its own future.
  const bool is_sure = c.outcome() && !(c.kind == Kind::for_room && c.ending == Ending::too_late);
  if (is_sure ? books.heard != failures : books.heard > 1) return "the error handler is wrong";
  return "";
}

void check_every_case(Kind kind) {
  const int ending = GENERATE(range(0, 4));
  const int cancel = GENERATE(range(0, 4));
  std::array order{Part::proxy, Part::future, Part::scheduler};
  do {
    for (unsigned bits = 0; bits < 36; ++bits) {
      const auto bit = [&](unsigned index) { return (bits % 12 >> index & 1U) != 0; };
      // The first twelve drain or cancel the scheduler, the next finish, and the last begin with
      // the objects.
      const bool finishes = bits / 12 == 1;
      const Case c{kind,
                   static_cast<Ending>(ending),
                   static_cast<Cancel>(cancel),
                   bit(0),
                   finishes ? Shutdown::finish
                   : bit(1) ? Shutdown::cancel
                            : Shutdown::drain,
                   !bit(2),
                   order,
                   bit(3),
                   finishes ? bit(1) : bits >= 24};
      if (!c.exists() || c.is_repeat()) continue;
      CAPTURE(kind, ending, cancel, bits, order);
      const std::string wrong = verdict_on(c);
      CAPTURE(wrong);
      REQUIRE(wrong.empty());
    }
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST_CASE("posts and calls end once and leave nothing, whatever goes first") {
  check_every_case(GENERATE(Kind::post, Kind::call, Kind::for_room));
}

TEST_CASE("guarded and timed calls end once and leave nothing, whatever goes first") {
  check_every_case(GENERATE(Kind::guarded, Kind::timed, Kind::periodic));
}

TEST_CASE("tasks and pool jobs end once and leave nothing, whatever goes first") {
  check_every_case(GENERATE(Kind::task, Kind::paused_task, Kind::pool));
}

TEST_CASE("weak, ranked and chained calls end once and leave nothing, whatever goes first") {
  check_every_case(GENERATE(Kind::late_built, Kind::ranked, Kind::chained));
}

}  // namespace lifecycle
