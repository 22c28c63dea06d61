// Each kind of work, by how it ends, when it is cancelled, and what is dropped when.
#include <algorithm>
#include <array>
#include <optional>

#include "support/support.hpp"

namespace lifecycle {

enum class Kind { post, call, guarded, timed, task, pool };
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

  bool is_withdrawn() const { return cancel == Cancel::before && kind != Kind::post; }

  bool runs() const {
    const bool drained = kind == Kind::post || kind == Kind::call || kind == Kind::pool;
    return ending != Ending::too_late && !is_withdrawn() &&
           (!drops_early || (how == Shutdown::drain && drained));
  }

  // Nothing where a deadline that has passed races with a cancel or a shutdown.
  std::optional<FutureState> outcome() const {
    if (ending == Ending::too_late) {
      return drops_early || is_withdrawn() ? std::nullopt : std::optional{FutureState::failed};
    }
    if (!runs() || ending == Ending::gives_up) return FutureState::cancelled;
    return ending == Ending::returns ? FutureState::succeeded : FutureState::failed;
  }
};

struct Books {
  std::atomic<int> runs{0};
  std::atomic<int> endings{0};
  std::atomic<int> heard{0};
  std::atomic<FutureState> ended_as{FutureState::pending};
  std::atomic<bool> saw_cancel{false};
};

struct Subject : Log, Counted {};

class Play {
 public:
  Play(const Case& given, Books& books) : case_(given), books_(books) {
    case_.has_threads ? scheduler_.emplace(2U) : scheduler_.emplace(simulated);
    scheduler_->on_error([this](const std::exception_ptr&) { ++books_.heard; });
    scheduler_->suspend();
    proxy_ = make_active<Subject>(*scheduler_);
    pool_ = make_pool<Subject>(*scheduler_, 2);
    send();
    if (case_.watched && case_.kind != Kind::post) watch();
    if (case_.cancel == Cancel::before) cancel();
    if (!case_.drops_early) let_run();
    for (const Part part : case_.order) drop(part);
  }

 private:
  Counted work() {
    ++books_.runs;
    if (case_.cancel == Cancel::during && !case_.drops_early) cancel();
    books_.saw_cancel = this_call::cancellation_requested();
    if (case_.ending == Ending::throws) throw Error{"boom"};
    if (case_.ending == Ending::gives_up) throw Cancelled{};
    return {};
  }

  void send() {
    const auto limit = timeout(case_.ending == Ending::too_late ? 0h : 1h);
    const auto method = [this](Subject&, const Counted&) { return work(); };
    const auto step = [this, held = Counted{}](Subject&, StepContext&) -> Step<Counted> {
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
    }
  }

  void watch() {
    when_any(future_).then([this, watched = future_](std::size_t) {
      books_.ended_as = watched.state();
      ++books_.endings;
    });
  }

  void cancel() const {
    if (case_.kind != Kind::post) future_.cancel();
  }

  void let_run() {
    scheduler_->resume();
    scheduler_->wait_idle();
    proxy_.post(&Log::set_open, true);
    if (case_.kind != Kind::post) future_.wait();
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
      scheduler_->shutdown(case_.how);
      scheduler_.reset();
    }
  }

  const Case& case_;
  Books& books_;
  std::optional<Scheduler> scheduler_;
  Proxy<Subject> proxy_;
  Pool<Subject> pool_;
  Task<Counted> task_;
  Future<Counted> future_;
};

// Returns what is wrong, or nothing.
std::string verdict_on(const Case& c) {
  Books books;
  static_cast<void>(Play{c, books});
  if (Counted::living != 0) return "something is not destroyed exactly once";
  if (books.runs != (c.runs() ? 1 : 0)) return "it runs the wrong number of times";
  const bool has_future = c.kind != Kind::post;
  if (books.saw_cancel !=
      (c.runs() && has_future && c.cancel == Cancel::during && !c.drops_early)) {
    return "the call is wrong about being cancelled";
  }
  if (has_future && c.watched) {
    if (books.endings != 1) return "the future does not end exactly once";
    if (books.ended_as != c.outcome().value_or(books.ended_as)) return "the outcome is wrong";
  }
  const auto turn_of = [&](Part part) { return std::find(c.order.begin(), c.order.end(), part); };
  const bool unseen = !has_future || (!c.watched && c.drops_early &&
                                      turn_of(Part::future) < turn_of(Part::scheduler));
  const int failures = unseen && c.outcome() == FutureState::failed ? 1 : 0;
  if (c.outcome() ? books.heard != failures : books.heard > 1) return "the error handler is wrong";
  return "";
}

}  // namespace lifecycle

TEST_CASE("each kind of work ends once and leaves nothing, whatever goes first") {
  using namespace lifecycle;
  const int kind = GENERATE(range(0, 6));
  const int ending = GENERATE(range(0, 4));
  const int cancel = GENERATE(range(0, 4));
  std::array order{Part::proxy, Part::future, Part::scheduler};
  do {
    for (unsigned bits = 0; bits < 12; ++bits) {
      const auto bit = [&](unsigned index) { return (bits >> index & 1U) != 0; };
      const Case c{static_cast<Kind>(kind),
                   static_cast<Ending>(ending),
                   static_cast<Cancel>(cancel),
                   bit(0),
                   bit(1) ? Shutdown::cancel : Shutdown::drain,
                   !bit(2),
                   order,
                   bit(3)};
      CAPTURE(kind, ending, cancel, bits, order);
      const std::string wrong = verdict_on(c);
      CAPTURE(wrong);
      REQUIRE(wrong.empty());
    }
  } while (std::next_permutation(order.begin(), order.end()));
}
