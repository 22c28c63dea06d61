// The kinds of target, their ObjectOptions, and the ways in which an object ends.
#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "stress/crossing/play.hpp"

namespace crossing {
namespace {

// For a feature that its traits describe in full.
void nothing_more(Recipe& /*recipe*/) {}

template <Overflow How, Outcomes May>
void limit_the_capacity(Recipe& recipe) {
  recipe.object.capacity(3, How);
  recipe.prepare.add([](Play& play, Job& job) {
    job.may_be_turned_away |= May;
    // An inner call may drop the job, or be dropped itself.
    if (How == Overflow::drop_oldest && play.has(trait::calls_itself)) job.may |= May;
  });
}

// Only its own time limit turns a blocked sender's call away.
void block_senders(Recipe& recipe) {
  recipe.object.capacity(3, Overflow::block);
  recipe.after_sending.add(
      [](Play&, Job& job) { job.may_be_turned_away |= job.may & outcome::timed_out; });
}

void give_keys(Recipe& recipe) {
  recipe.prepare.add([](Play&, Job& job) {
    job.key = job.roll(4) == 0 ? -static_cast<int>(job.number) : job.roll(3);
  });
}

void fail_to_build(Recipe& recipe) {
  recipe.prepare.add([](Play&, Job& job) {
    job.may |= outcome::planned;
    job.links_may |= outcome::planned;
  });
  recipe.checks.add([](Play& play) {
    for (const Job& job : play.jobs) expect(job.runs.get() == 0, "no call runs on no object");
  });
}

void hand_on_priority(Recipe& recipe) {
  recipe.object.inherit_priority();
  recipe.on_turn.add([](Play& play, Job& job, Subject&) {
    const Future<long> sent = play.helper.call([](Subject&) { return 0L; });
    // set_priority() returns false if the call has that priority already.
    expect(!job.priority || play.has(trait::upsets_priority) || !sent.set_priority(*job.priority),
           "a call inherits the priority of its sender");
  });
}

template <std::size_t Limit>
void limit_the_flights(Recipe& recipe) {
  struct Flights {
    std::mutex mutex;
    std::map<const Target*, std::vector<Future<long>>> returned;
  };
  const auto flights = std::make_shared<Flights>();
  recipe.object.max_in_flight(Limit);
  // A shutdown may end a call before the future that it has returned.
  recipe.on_returned.add([flights](Play& play, const Job& job, const Future<long>& future) {
    if ((job.interleaves && !job.replaces) || play.has(trait::ending)) return;
    const std::lock_guard lock{flights->mutex};
    auto& open = flights->returned[job.target];
    const auto has_ended = [](const Future<long>& earlier) { return earlier.ready(); };
    open.erase(std::remove_if(open.begin(), open.end(), has_ended), open.end());
    expect(open.size() < Limit, "no more calls are in flight than max_in_flight allows");
    open.push_back(future);
  });
  recipe.checks.add([flights](Play&) { flights->returned.clear(); });
}

void let_some_interleave(Recipe& recipe) {
  limit_the_flights<1>(recipe);
  recipe.prepare.add([](Play&, Job& job) { job.interleaves = job.number % 3 == 0; });
}

template <Shutdown How>
void stop_the_objects(Recipe& recipe) {
  recipe.ending.add([](Play& play) {
    play.allow_for(How);
    for (const Target& target : play.targets) {
      const Future<void> gone = target.visit([](const auto& to) { return to.shutdown(How); });
      play.also_awaited.push_back(gone.then([life = target.life] {
        return expect(life.expired(), "an object's shutdown ends after its destructor"), 0L;
      }));
      expect(!target.visit([](const auto& to) { return to.post(&Subject::touch); }),
             "an object that is shut down takes no post");
    }
  });
}

void drop_the_proxies(Recipe& recipe) {
  recipe.ending.add([](Play& play) {
    play.allow_for_no_proxy();
    for (Target& target : play.targets) target = {{}, {}, target.life};
  });
  recipe.checks.add([](Play& play) {
    for (const Target& target : play.targets) {
      expect(target.life.expired(), "an object with no proxy and no work is destroyed");
    }
  });
}

}  // namespace

Features object_features() {
  using namespace trait;
  return {
      {"proxy", 0, pool, nothing_more},
      {"base-class proxy", derived, pool, nothing_more},
      {"weak proxy", weak, pool | task, nothing_more},
      {"pool", pool, 0, nothing_more},
      {"pool with keys", pool | option | call_option, 0, give_keys},
      {"an object for each job", many_objects, 0, nothing_more},
      {"make_active_async", built_later, pool, nothing_more},
      {"a constructor that throws", built_later | never_built, pool, fail_to_build},
      {"reject", capacity, capacity, limit_the_capacity<Overflow::reject, outcome::full>},
      {"block", capacity | blocks_sender, capacity, block_senders},
      {"drop_oldest", capacity | drops_calls, capacity,
       limit_the_capacity<Overflow::drop_oldest, outcome::cancelled>},
      {"own comparing strategy", own_strategy | reorders, own_strategy,
       [](Recipe& recipe) { recipe.object.strategy(PriorityAndLIFO{}); }},
      {"own ranking strategy", own_strategy | reorders, own_strategy,
       [](Recipe& recipe) { recipe.object.strategy(stress::TakingTurns{}); }},
      {"own FairShare", own_strategy | reorders, own_strategy,
       [](Recipe& recipe) { recipe.object.strategy(FairShare{}); }},
      {"inherit_priority", 0, 0, hand_on_priority},
      {"max_in_flight(1)", limit, limit, limit_the_flights<1>},
      {"max_in_flight(3)", limit, limit, limit_the_flights<3>},
      {"interleave", limit | reorders | upsets_priority, limit, let_some_interleave},
      {"object drains", stops_objects, drops_proxies, stop_the_objects<Shutdown::drain>},
      {"object finishes", stops_objects, drops_proxies, stop_the_objects<Shutdown::finish>},
      {"object cancels", stops_objects, drops_proxies, stop_the_objects<Shutdown::cancel>},
      {"last proxy dropped", drops_proxies, 0, drop_the_proxies},
  };
}

}  // namespace crossing
