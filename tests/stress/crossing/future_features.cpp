// What can follow a job's future, and what can be done to the end of a chain.
#include <algorithm>
#include <exception>
#include <functional>
#include <memory>
#include <tuple>
#include <vector>

#include "stress/crossing/play.hpp"

namespace crossing {
namespace {

using Runs = Link::Runs;

void then_plain(Play& /*play*/, Link& link) {
  link.when = Runs::on_success;
  link.result = link.source.then(OnValue{[&link, held = Counted{}](long) { return link.run(); }});
}

void recover_plain(Play& /*play*/, Link& link) {
  link.when = Runs::on_failure;
  link.result = link.source.recover([&link, held = Counted{}](const std::exception_ptr& error) {
    return ledger.note_read(error), link.run();
  });
}

void finally_plain(Play& /*play*/, Link& link) {
  link.when = Runs::always;
  link.result = link.source.finally(Callback{[&link, held = Counted{}] { link.run(); }});
}

// A continuation on an object, which ignores the value that it is given.
struct RunLink {
  template <class... Ignored>
  long operator()(Subject& subject, const Ignored&... /*outcome*/) const {
    return subject.touch(), link->run();
  }
  long operator()(Subject& subject, const std::exception_ptr& error) const {
    return ledger.note_read(error), (*this)(subject);
  }
  Link* link;
  Counted held{};
};

template <Runs When, class Handle>
Future<long> continue_on(const Handle& handle, Link& link) {
  link.when = When;
  link.may_in_shutdown = outcome::cancelled | outcome::stopped;
  if constexpr (When == Runs::on_success) {
    return link.source.then(handle, OnObject{RunLink{&link}});
  } else if constexpr (When == Runs::on_failure) {
    return link.source.recover(handle, RunLink{&link});
  } else {
    return link.source.finally(handle, RunLink{&link});
  }
}

template <Runs When>
void on_the_object(Play& play, Link& link) {
  if (play.has(trait::never_built)) link.may |= outcome::planned;
  link.result =
      link.job->target->visit([&](const auto& handle) { return continue_on<When>(handle, link); });
}

template <Runs When>
void on_a_weak_proxy(Play& play, Link& link) {
  if (play.has(trait::never_built)) link.may |= outcome::planned;
  link.is_weak = true;
  link.result = continue_on<When>(link.job->target->proxy.weak(), link);
}

using ToFuture = std::function<Future<long>(long)>;

void then_a_future(Play& play, Link& link) {
  link.when = Runs::on_success;
  link.result = link.source.then(ToFuture{[&play, &link](long) {
    return play.signal.then(OnValue{[number = link.run()](long) { return number; }});
  }});
}

// The continuation may be running on that object's turn, where a wait without a limit would throw
// Deadlock.
void wait_for_the_object(Play& /*play*/, Link& link) {
  link.when = Runs::on_success;
  link.result = link.source.then(OnValue{[&link, target = *link.job->target](long) {
    target.then(ready_future(0L), touch).wait_for(moment);
    return link.run();
  }});
}

void wait_for_another_scheduler(Recipe& recipe) {
  struct Other {
    std::unique_ptr<Scheduler> scheduler;
    Target target;
  };
  const auto other = std::make_shared<Other>();
  recipe.set_up.add([other](Play& play) {
    other->scheduler = play.has(trait::threads) ? std::make_unique<Scheduler>()
                                                : std::make_unique<Scheduler>(simulated);
    other->target.proxy = make_active<Subject>(*other->scheduler);
  });
  recipe.links.add([&other = *other](Play&, Link& link) {
    link.when = Runs::on_success;
    link.result = link.source.then(OnValue{
        [&](long) { return other.target.then(ready_future(0L), touch).get() + link.run(); }});
  });
}

void limit_with_within(Play& play, Link& link) {
  Job& job = *link.job;
  link.may_in_shutdown = outcome::cancelled;
  const bool is_short = job.number % 2 == 0;
  if (is_short) {
    link.may |= outcome::timed_out;
    job.may |= outcome::cancelled;
    job.links_may |= outcome::cancelled;
  }
  link.result = link.source.within(*play.scheduler, is_short ? Clock::duration{moment} : ages);
}

void shield_the_source(Play& /*play*/, Link& link) {
  link.result = link.source.shielded();
  expect(link.source.ready() || !link.result.cancel(), "a shielded future ignores a cancel");
}

void join_with_the_signal(Play& play, Link& link) {
  link.result = when_all(link.source, play.signal).then([](const std::tuple<long, long>& both) {
    return std::get<0>(both);
  });
}

void race_with_the_unending(Play& play, Link& link) {
  link.result = when_any(link.source, play.unending).then([source = link.source](std::size_t i) {
    expect(i == 0 && source.ready(), "when_any names a future that has ended");
    return source;
  });
}

void gather_the_ends(Recipe& recipe) {
  recipe.midway.add([](Play& play) {
    std::vector<Future<long>> all;
    all.reserve(play.ends.size());
    for (const End& end : play.ends) all.push_back(end.future);
    play.also_awaited.push_back(when_any(all).then([all](std::size_t index) {
      return expect(all.at(index).ready(), "when_any names a future that has ended"), 0L;
    }));
    play.also_awaited.push_back(when_all(all).then([all](const std::vector<long>& values) {
      const auto is_value_of = [](long value, const Future<long>& future) {
        return future.state() == FutureState::succeeded && future.get() == value;
      };
      expect(std::equal(values.begin(), values.end(), all.begin(), all.end(), is_value_of),
             "when_all gives each value in its place");
      return 0L;
    }));
  });
}

void cancel_some(Recipe& recipe) {
  recipe.steer.add([](Play& play, const End& end) {
    end.job->may |= outcome::cancelled;
    end.job->links_may |= outcome::cancelled;
    const bool is_the_call = play.recipe.links.empty() && !play.recipe.way && !play.recipe.returned;
    if (end.future.cancel() && is_the_call) end.job->must_not_run = true;
  });
}

void reprioritise_some(Recipe& recipe) {
  recipe.steer.add(
      [](Play&, const End& end) { end.future.set_priority(Priority{end.job->roll(5) - 2}); });
}

template <void (*Make)(Play&, Link&)>
void add_link(Recipe& recipe) {
  recipe.links.add(Make);
}

// Without failures, `recover` would never run.
template <void (*Make)(Play&, Link&)>
void add_recovery(Recipe& recipe) {
  recipe.prepare.add([](Play&, Job& job) { job.throws = job.number % 3 == 1; });
  add_link<Make>(recipe);
}

}  // namespace

Features future_features() {
  using namespace trait;
  return {
      {"then", 0, 0, add_link<then_plain>},
      {"then on a proxy", holds_up, 0, add_link<on_the_object<Runs::on_success>>},
      {"then on a weak proxy", 0, pool, add_link<on_a_weak_proxy<Runs::on_success>>},
      {"then that returns a future", 0, 0, add_link<then_a_future>},
      {"then that waits for the object", nests_waits | holds_up, 0, add_link<wait_for_the_object>},
      {"then that waits for another scheduler", 0, 0, wait_for_another_scheduler},
      {"recover", 0, 0, add_recovery<recover_plain>},
      {"recover on a proxy", 0, 0, add_recovery<on_the_object<Runs::on_failure>>},
      {"recover on a weak proxy", 0, pool, add_recovery<on_a_weak_proxy<Runs::on_failure>>},
      {"finally", 0, 0, add_link<finally_plain>},
      {"finally on a proxy", holds_up, 0, add_link<on_the_object<Runs::always>>},
      {"finally on a weak proxy", 0, pool, add_link<on_a_weak_proxy<Runs::always>>},
      {"within", cancels, 0, add_link<limit_with_within>},
      {"shielded", holds_up, 0, add_link<shield_the_source>},
      {"when_all", 0, 0, add_link<join_with_the_signal>},
      {"when_any", 0, 0, add_link<race_with_the_unending>},
      {"when_all and when_any of a vector", 0, 0, gather_the_ends},
      {"cancel", cancels, 0, cancel_some},
      {"set_priority", reorders | upsets_priority, 0, reprioritise_some},
  };
}

}  // namespace crossing
