// Admission, changing priorities, ranks, limits in flight and each object's own order, all together
// against a model that scans a plain list. Each round sends to a suspended scheduler, and then lets
// all run that can.
#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <list>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <tuple>

#include "support/any_scheduler.hpp"

namespace load_model {

constexpr std::size_t object_count = 3;

enum class Rule { oldest, newest, ranks, fair };

// Ranks by a count that it keeps for each tag.
struct CountingRanker {
  std::int64_t rank(const MessageInfo& info) {
    return counts.at(static_cast<std::size_t>(info.tag)) += 1 + info.tag;
  }
  std::array<std::int64_t, 3> counts{};
};

SortStrategy strategy_for(Rule rule) {
  if (rule == Rule::fair) return FairShare{}.weight(1, 2);
  if (rule == Rule::ranks) return CountingRanker{};
  return rule == Rule::newest ? SortStrategy{PriorityAndLIFO{}} : SortStrategy{};
}

// How a call is sent. From `continued` on, no capacity counts it.
enum class Way { directly, by_weak_proxy, wrapped, continued, recovered, as_tick, as_task };

struct Call {
  int id = 0;
  std::size_t object = 0;
  int priority = 0;
  std::int64_t tag = 0;
  bool is_guarded = false;  // It runs only after an even number of its object's calls.
  std::optional<int> key{};
  Way way = Way::directly;
  bool has_follow_up = false;  // It sends its own object another call, and names no priority.
  bool waits_for_room = false;
  bool may_be_plain = false;
  bool interleaves = false;
  bool flies = false;        // It returns a future, which a later round ends.
  bool is_shielded = false;  // That future is.
  bool is_waiting = false;
  int entered = 0;                      // When it came to its object's capacity.
  int age = 0;                          // When it was accepted.
  std::array<std::int64_t, 2> ranks{};  // The scheduler's, and the object's own.
};

// One strategy. For FairShare it keeps the virtual time of each priority, in half turns.
class ModelOrder {
 public:
  ModelOrder(Rule rule, std::size_t index) : rule_(rule), index_(index) {}

  bool before(const Call& a, const Call& b) const { return key_of(a) < key_of(b); }

  void rank(Call& call) {
    std::int64_t& rank = call.ranks.at(index_) = 0;
    if (rule_ == Rule::ranks) rank = counts_[call.tag] += 1 + call.tag;
    if (rule_ != Rule::fair) return;
    Share& share = shares_[{call.priority, call.tag}];
    const std::int64_t now = now_[call.priority];
    const std::int64_t last = share.ranks.empty() ? now : std::max(*share.ranks.rbegin(), now);
    if (last == now) share.unused = 0;
    rank = last + (share.unused > 0 ? 0 : call.tag == 1 ? 1 : 2);
    share.unused = std::max(share.unused - 1, 0);
    share.ranks.insert(rank);
  }

  void leave(const Call& call, bool starts) {
    if (rule_ != Rule::fair) return;
    const std::int64_t rank = call.ranks.at(index_);
    if (starts) now_[call.priority] = std::max(now_[call.priority], rank);
    Share& share = shares_[{call.priority, call.tag}];
    share.ranks.erase(share.ranks.find(rank));
    // A turn that is cancelled is made up for, unless no later one waits.
    share.unused =
        share.ranks.upper_bound(rank) == share.ranks.end() && share.ranks.count(rank) == 0
            ? 0
            : share.unused + (starts ? 0 : 1);
  }

  void move(Call& call, int priority) {
    Call moved = call;
    moved.priority = priority;
    leave(call, false);
    if (rule_ == Rule::fair) rank(moved);
    call.ranks.at(index_) = moved.ranks.at(index_);
  }

 private:
  struct Share {
    std::multiset<std::int64_t> ranks;
    int unused = 0;
  };

  std::tuple<int, std::int64_t, int> key_of(const Call& call) const {
    return {-call.priority, call.ranks.at(index_), rule_ == Rule::newest ? -call.age : call.age};
  }

  Rule rule_;
  std::size_t index_;
  std::map<std::int64_t, std::int64_t> counts_;
  std::map<int, std::int64_t> now_;
  std::map<std::pair<int, std::int64_t>, Share> shares_;
};

struct Settings {
  std::size_t capacity = std::numeric_limits<std::size_t>::max();
  bool drops = false;
  bool inherits = false;
  std::optional<ModelOrder> own;
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  std::size_t in_flight = 0;
  int turns = 0;
  bool is_closed = false;
};

class Model {
  using At = std::list<Call>::iterator;

 public:
  explicit Model(Rule rule) : order_(rule, 0) {}

  // Returns whether it is accepted or waits.
  bool send(Call call) {
    const Settings& object = objects.at(call.object);
    if (object.is_closed) return false;
    const auto old = best(
        [&](const Call& c) { return c.object == call.object && call.key && c.key == call.key; },
        older);
    const bool takes_over = old != calls_.end() && same_lane(*old, call) && !old->is_waiting;
    auto victim = calls_.end();
    if (used(call) >= object.capacity && !takes_over) {
      call.is_waiting = call.waits_for_room;
      if (!call.is_waiting && !object.drops) return ++refused, false;
      if (!call.is_waiting) {
        victim = best([&](const Call& c) { return same_lane(c, call) && !c.is_waiting; },
                      [](const Call& a, const Call& b) {
                        return std::pair{a.priority, a.entered} < std::pair{b.priority, b.entered};
                      });
        if (victim->priority > call.priority) return ++dropped, false;
      }
    }
    call.entered = clock_++;
    const auto added = calls_.insert(calls_.end(), call);
    for (const auto gone : {old, victim}) {
      if (gone != calls_.end()) ++dropped, remove(gone, false);
    }
    if (!call.is_waiting) accept(*added);
    return true;
  }

  // These two take the future that the send returned, which is that of the wait if there was one.

  bool cancel(int id) {
    const auto call = find(id);
    return call != calls_.end() && (remove(call, false), true);
  }

  bool set_priority(int id, int priority) {
    const auto call = find(id);
    if (call == calls_.end() || call->priority == priority) return false;
    if (!call->is_waiting)
      each_order(*call, [&](ModelOrder& order) { order.move(*call, priority); });
    call->priority = priority;
    return true;
  }

  void close(std::size_t object) {
    objects.at(object).is_closed = true;
    calls_.remove_if([&](const Call& c) { return c.object == object && c.is_waiting; });
  }

  // Returns the ids for each object, and then for all together.
  std::array<Ints, object_count + 1> run() {
    std::array<Ints, object_count + 1> ran;
    const auto is_first = [&](const Call& call) {
      const auto& own = objects.at(call.object).own;
      return may_run(call) && std::none_of(calls_.begin(), calls_.end(), [&](const Call& c) {
               return own && c.object == call.object && may_run(c) && own->before(c, call);
             });
    };
    const auto before = [&](const Call& a, const Call& b) { return order_.before(a, b); };
    for (At next; (next = best(is_first, before)) != calls_.end();) {
      ran.at(next->object).push_back(next->id);
      ran.back().push_back(next->id);
      const Call call = *next;
      Settings& object = objects.at(call.object);
      ++object.turns;
      if (call.flies && !call.interleaves) ++object.in_flight;
      remove(next, true);
      if (call.has_follow_up)
        send({-call.id - 1, call.object, object.inherits ? call.priority : 0});
    }
    for (auto at = calls_.begin(); at != calls_.end();) {
      objects.at(at->object).is_closed ? remove(at++, false) : static_cast<void>(++at);
    }
    return ran;
  }

  std::array<Settings, object_count> objects;
  std::uint64_t refused = 0;
  std::uint64_t dropped = 0;

 private:
  static bool older(const Call& a, const Call& b) { return a.entered < b.entered; }
  static bool same_lane(const Call& a, const Call& b) {
    return a.object == b.object && a.is_guarded == b.is_guarded && a.way < Way::continued &&
           b.way < Way::continued;
  }

  bool may_run(const Call& call) const {
    const Settings& object = objects.at(call.object);
    return !call.is_waiting && (!call.is_guarded || object.turns % 2 == 0) &&
           (call.interleaves || object.in_flight < object.limit);
  }

  std::size_t used(const Call& call) const {
    return static_cast<std::size_t>(std::count_if(calls_.begin(), calls_.end(), [&](const Call& c) {
      return same_lane(c, call) && !c.is_waiting;
    }));
  }

  template <class Matches, class Before>
  At best(Matches matches, Before before) {
    auto found = calls_.end();
    for (auto at = calls_.begin(); at != calls_.end(); ++at) {
      if (matches(*at) && (found == calls_.end() || before(*at, *found))) found = at;
    }
    return found;
  }

  At find(int id) {
    return best([&](const Call& c) { return c.id == id && (c.is_waiting || !c.waits_for_room); },
                older);
  }

  template <class Act>
  void each_order(const Call& call, Act act) {
    act(order_);
    if (auto& own = objects.at(call.object).own) act(*own);
  }

  void accept(Call& call) {
    call.is_waiting = false;
    call.age = clock_++;
    each_order(call, [&](ModelOrder& order) { order.rank(call); });
  }

  void remove(At at, bool starts) {
    const Call call = *at;
    calls_.erase(at);
    if (call.is_waiting) return;
    each_order(call, [&](ModelOrder& order) { order.leave(call, starts); });
    const auto next =
        best([&](const Call& c) { return same_lane(c, call) && c.is_waiting; },
             [](const Call& a, const Call& b) {
               return std::pair{-a.priority, a.entered} < std::pair{-b.priority, b.entered};
             });
    if (next != calls_.end() && used(call) < objects.at(call.object).capacity) accept(*next);
  }

  ModelOrder order_;
  std::list<Call> calls_;
  int clock_ = 0;
};

struct Turns {
  bool is_even() const { return count % 2 == 0; }
  int count = 0;
};
struct Front {
  std::array<char, 24> padding{};
};
struct Counter : Front, Turns {};

Future<void> send_for_real(Scheduler& scheduler, const Proxy<Turns>& to, const Call& call,
                           const std::function<void(Turns&)>& work) {
  const auto marks = with(Priority{call.priority}, tag(call.tag));
  if (call.way == Way::continued) return ready_future().then(to.weak(), work);
  if (call.way == Way::recovered) {
    const Future<void> broken = Promise<void>{}.future();
    return broken.recover(to.weak(), [work](Turns& turns, const auto&) { work(turns); });
  }
  if (call.way == Way::as_tick) {
    return to.every(1h, with(marks, after(0s)),
                    [work](Turns& turns) { work(turns), throw Cancelled{}; });
  }
  if (call.way == Way::as_task) {
    return to
        .start(with(marks, suspended),
               [work](Turns& turns, StepContext&) -> Step<void> { return work(turns), done(); })
        .resume();
  }
  if (call.interleaves) return to.call(with(marks, interleave), work);
  const auto with_all = [&](auto options) {
    if (call.waits_for_room) return to.post_when_room(options, work);
    if (call.way == Way::by_weak_proxy) return to.weak().call(options, work);
    const Future<void> sent = to.call(options, work);
    return call.way == Way::wrapped ? sent.finally([] {}).within(scheduler, 1h) : sent;
  };
  const auto with_key = [&](auto options) {
    return call.key ? with_all(with(options, replace(*call.key))) : with_all(options);
  };
  const auto level = with(Priority{call.priority});
  if (call.is_guarded) return with_key(with(level, tag(call.tag), when(&Turns::is_even)));
  return call.tag == 0 && call.may_be_plain ? with_key(level)
                                            : with_key(with(level, tag(call.tag)));
}

// A call's flight, which lasts until its promise is set or cancelled.
struct Flight {
  Promise<void> promise;
  bool has_begun = false;
};

Future<void> send_flying(const Proxy<Turns>& to, const Call& call, Flight& flight,
                         const std::function<void(Turns&)>& work) {
  const auto fly = [&flight, work, is_shielded = call.is_shielded](Turns& turns) {
    work(turns);
    flight.has_begun = true;
    return is_shielded ? flight.promise.future().shielded() : flight.promise.future();
  };
  const auto marks = with(Priority{call.priority}, tag(call.tag));
  return call.interleaves ? to.call(with(marks, interleave), fly) : to.call(marks, fly);
}

}  // namespace load_model

TEST_CASE("property: admission, ranks and new priorities give the model's order") {
  using namespace load_model;
  const auto rule = static_cast<Rule>(GENERATE(range(0, 4)));
  const std::size_t workers = GENERATE(0U, 1U, 3U);
  const unsigned seed = GENERATE(range(0U, 12U));
  CAPTURE(rule, workers, seed);
  // Under a strategy with state, the order within an object depends on that across them.
  if (workers > 1 && rule >= Rule::ranks) return;
  std::mt19937 dice{seed * 4 + static_cast<unsigned>(rule)};
  const auto below = [&](std::size_t limit) { return static_cast<int>(dice() % limit); };

  // The scheduler sees the first in an object's own order even if its guard then says no, which the
  // model leaves out. So with such guards, as with several workers, only each object's order
  // counts.
  const bool guards_own_orders = rule < Rule::ranks && seed % 2 == 0;
  const bool is_exact = workers <= 1 && !guards_own_orders;

  std::array<Ints, object_count + 1> ran;
  std::optional<Scheduler> scheduler;
  workers == 0 ? scheduler.emplace(simulated, strategy_for(rule))
               : scheduler.emplace(workers, strategy_for(rule), SchedulerOptions{}.name("model"));
  Model model{rule};
  std::array<Proxy<Turns>, object_count> proxies;
  std::array<bool, object_count> is_derived{};
  for (std::size_t i = 0; i < object_count; ++i) {
    Settings& settings = model.objects.at(i);
    ObjectOptions options;
    if (below(3) != 0) {
      settings.capacity = 1 + static_cast<std::size_t>(below(12));
      settings.drops = below(2) == 0;
      options.capacity(settings.capacity,
                       settings.drops ? Overflow::drop_oldest : Overflow::reject);
    }
    if (const int own = below(7); own < 4) {
      settings.own.emplace(static_cast<Rule>(own), 1);
      options.strategy(strategy_for(static_cast<Rule>(own)));
    }
    if (below(2) == 0 && (!settings.own || guards_own_orders)) {
      settings.limit = 1 + static_cast<std::size_t>(below(3));
      options.max_in_flight(settings.limit);
    }
    settings.inherits = below(2) == 0;
    if (settings.inherits) options.inherit_priority();
    // A constructor that runs on the scheduler is a message, which a strategy with state would
    // count.
    const bool is_async = rule < Rule::ranks && !settings.own;
    is_derived.at(i) = !is_async && below(2) == 0;
    proxies.at(i) = is_async           ? make_active_async<Turns>(*scheduler, options)
                    : is_derived.at(i) ? make_active<Counter>(*scheduler, options)
                                       : make_active<Turns>(*scheduler, options);
  }

  const auto note = [&](Turns& turns, std::size_t object, int id) {
    ++turns.count;
    ran.at(object).push_back(id);
    if (is_exact) ran.back().push_back(id);
  };
  std::vector<Future<void>> futures;
  std::vector<Way> ways;
  std::map<int, std::pair<Call, Flight>> flights;
  const auto land = [&](const Call& call) {
    model.objects.at(call.object).in_flight -= call.interleaves ? 0 : 1;
  };
  constexpr int rounds = 10;
  for (int round = 1; round <= rounds; ++round) {
    scheduler->suspend();
    for (auto& [id, flying] : flights) {
      if (flying.second.has_begun && below(3) != 0 && flying.second.promise.set_value())
        land(flying.first);
    }
    for (int actions = below(150); actions > 0; --actions) {
      const int choice = futures.empty() ? 0 : below(10);
      if (choice < 6) {
        Call call{static_cast<int>(futures.size()), static_cast<std::size_t>(below(object_count)),
                  below(3), below(3), below(3) == 0};
        if (model.objects.at(call.object).own && !guards_own_orders) call.is_guarded = false;
        if (below(4) == 0) call.key = below(3);
        call.waits_for_room = below(4) == 0;
        // FairShare hears of a plain call's cancel only when its turn comes.
        call.may_be_plain = rule != Rule::fair;
        const Settings& settings = model.objects.at(call.object);
        // The first object is shut down in the end, which stops ticks and tasks.
        const bool has_state = rule >= Rule::ranks || settings.own;
        const int way = below(call.object == 0 ? 5 : has_state ? 6 : 7);
        if (!call.waits_for_room && (way < 3 || below(2) == 0)) call.way = static_cast<Way>(way);
        if (call.way >= Way::continued) call.key.reset(), call.is_guarded = false;
        if (call.way == Way::continued || call.way == Way::recovered) call.tag = call.priority = 0;
        call.has_follow_up = call.object != 0 && settings.capacity > 100 && below(3) == 0;
        const bool is_simple =
            call.way == Way::directly && !call.key && !call.is_guarded && !call.waits_for_room;
        call.interleaves = is_simple && below(4) == 0;
        call.flies = is_simple && call.object != 0 && below(3) == 0;
        call.is_shielded = below(2) == 0;
        const auto work = [&, call](Turns& turns) {
          note(turns, call.object, call.id);
          if (!call.has_follow_up || &this_call::scheduler() != &*scheduler) return;
          const Proxy<Turns> self =
              is_derived.at(call.object) ? this_call::self<Counter>() : this_call::self<Turns>();
          self.post(note, call.object, -call.id - 1);
        };
        if (call.flies) {
          Flight& flight = (flights[call.id] = {call, Flight{}}).second;
          flight.promise.on_cancel([&land, call] { land(call); });
          futures.push_back(send_flying(proxies.at(call.object), call, flight, work));
        } else {
          futures.push_back(send_for_real(*scheduler, proxies.at(call.object), call, work));
        }
        ways.push_back(call.way);
        REQUIRE(model.send(call) == !futures.back().error());
        continue;
      }
      const int id =
          static_cast<int>(futures.size()) - 1 - below(std::min<std::size_t>(futures.size(), 60));
      const Future<void>& future = futures.at(static_cast<std::size_t>(id));
      const int priority = below(3);
      // A task's cancel takes a turn of its own.
      if (choice == 6 && ways.at(static_cast<std::size_t>(id)) == Way::as_task) continue;
      REQUIRE((choice == 6
                   ? future.cancel() == model.cancel(id)
                   : future.set_priority(Priority{priority}) == model.set_priority(id, priority)));
    }
    if (round == rounds - 1) {
      proxies.at(0).shutdown();
      model.close(0);
    }
    scheduler->objects();  // A look must not change the order.
    scheduler->resume();
    scheduler->wait_idle();

    auto expected = model.run();
    if (!is_exact) expected.back().clear();
    REQUIRE(std::exchange(ran, {}) == expected);
    REQUIRE(scheduler->stats().refused == model.refused);
    REQUIRE(scheduler->stats().dropped == model.dropped);
  }
  scheduler->shutdown(Shutdown::cancel);
  for (auto& [id, flying] : flights) flying.second.promise.set_value();
  for (const Future<void>& future : futures) REQUIRE(future.ready());
}
