// Where a job is sent from, in which way and with which options, and what it does.
#include <functional>
#include <memory>
#include <utility>

#include "stress/crossing/play.hpp"

namespace crossing {
namespace {

void send_from(Play& play, const Target& sender, OnObject send) {
  const Future<long> sent = sender.then(ready_future(0L), std::move(send));
  play.finish(sent);
  sent.get();
}

void send_from_another_object(Recipe& recipe) {
  recipe.origin = [](Play& play) {
    send_from(play, {play.helper}, [&play](Subject&, long) { return play.send_all(), 0L; });
  };
}

Proxy<Subject> self_in(const Play& play) {
  if (play.has(trait::derived)) return this_call::self<DerivedSubject>();
  return this_call::self<Subject>();
}

void send_from_the_object_itself(Recipe& recipe) {
  recipe.origin = [](Play& play) {
    Target& target = play.targets.front();
    const Target only{std::exchange(target.proxy, {})};
    send_from(play, only, [&](Subject&, long) {
      target.proxy = self_in(play);
      return play.send_all(), 0L;
    });
  };
}

void send_from_continuations(Recipe& recipe) {
  recipe.origin = [](Play& play) {
    play.recipe.before_sending(play);
    const Promise<long> start;
    for (Job& job : play.jobs) start.future().finally(Callback{[&play, &job] { play.send(job); }});
    start.set_value(0);
  };
}

void post_each(Recipe& recipe) { recipe.way = send_post; }

void post_each_when_room(Recipe& recipe) {
  recipe.way = send_post_when_room;
  // Without a capacity nothing would wait. A feature that is added later may replace this one.
  if ((recipe.traits & trait::capacity) == 0) recipe.object.capacity(3);
  recipe.traits |= trait::capacity;
  recipe.after_sending.add([](Play&, Job& job) {
    job.may_be_turned_away &= job.replaces ? outcome::cancelled : 0;
    job.may_be_turned_away |= job.may & outcome::timed_out;
    job.may_in_shutdown |= outcome::stopped;
  });
}

// Ticks, steps and continuations do not count towards a capacity.
void call_periodically(Recipe& recipe) {
  recipe.way = send_periodic;
  recipe.after_sending.add([](Play&, Job& job) {
    job.may_be_turned_away = 0;
    job.needs_a_proxy = true;
    job.lose_in_any_shutdown();
  });
}

void call_after_a_timer(Recipe& recipe) {
  recipe.way = [](Play& play, Job& job) {
    job.may_be_turned_away = 0;
    job.may_in_shutdown |= outcome::stopped;
    job.lose_in_any_shutdown();
    const OnObject serve = [witness = std::make_shared<Witness>(play, job)](Subject& to, long) {
      return witness->play.serve(witness->job, to);
    };
    return job.target->then(play.timer(moment * job.roll(4)), serve);
  };
}

void give_priorities(Recipe& recipe) {
  recipe.prepare.add([](Play&, Job& job) { job.priority = Priority{job.roll(3) - 1}; });
  recipe.on_start.add([last = Priority::highest](Play& play, const Job& job) mutable {
    // Only the jobs that could all have started are compared.
    if (play.has(trait::threads | trait::way | trait::upsets_priority)) return;
    if (job.is_guarded || job.key || job.delay > Clock::duration::zero()) return;
    if (!play.are_all_sent || job.runs.get() > 1) return;
    expect(*job.priority <= std::exchange(last, *job.priority), "a higher priority starts first");
  });
}

void delay_some(Play& /*play*/, Job& job) {
  job.delay = moment * job.roll(4);
  if (job.delay > Clock::duration::zero()) job.lose_in_any_shutdown();
}

// Returns a limit that the job may well miss, or one that it cannot.
Clock::duration roll_limit(Job& job) {
  if (job.roll(3) == 0) return ages;
  job.may |= outcome::timed_out;
  return moment * job.roll(3);
}

void limit_by_deadline(Recipe& recipe) {
  recipe.prepare.add(
      [](Play& play, Job& job) { job.deadline = play.scheduler->now() + roll_limit(job); });
  recipe.on_start.add([](Play& play, const Job& job) {
    const bool is_exact = !play.has(trait::real_time | trait::task);
    expect(!is_exact || play.scheduler->now() <= *job.deadline, "no call starts too late");
  });
}

long open_guard(Subject& subject, long /*value*/) { return subject.open = true, 0L; }

void guard_most(Recipe& recipe) {
  recipe.prepare.add([](Play&, Job& job) {
    job.is_guarded = job.roll(4) != 0;
    if (job.is_guarded) job.lose_in_any_shutdown();
  });
  // A continuation opens the guard, because it needs no room and no help from a blocked sender.
  recipe.set_up.add([](Play& play) {
    const Future<long> time = play.timer(moment * 2);
    for (const Target& target : play.targets) {
      play.also_awaited.push_back(target.then(time, open_guard));
    }
  });
}

void pass_the_guard_singly(Recipe& recipe) {
  guard_most(recipe);
  recipe.on_turn.add([](Play& play, Job& job, Subject& subject) {
    if (!job.is_guarded) return;
    subject.open = false;
    Target{self_in(play)}.then(ready_future(0L), open_guard);
  });
}

void replace_some(Play& /*play*/, Job& job) {
  const bool shares_its_key = job.roll(2) == 0;
  job.replaces = shares_its_key ? -job.roll(2) : static_cast<int>(job.number);
  if (shares_its_key) job.may_be_turned_away |= outcome::cancelled;
}

void return_a_future(Recipe& recipe) {
  recipe.prepare.add([](Play& play, Job& job) {
    if (play.has(trait::task)) return;
    job.lose_in_any_shutdown();
    job.may_in_shutdown |= outcome::stopped;  // From a timer that it starts too late.
  });
  recipe.returned = [](Play& play, Subject&, const std::shared_ptr<Witness>& witness) {
    return play.timer(moment).then(OnValue{[witness](long) { return witness->job.number; }});
  };
}

void return_a_promise(Recipe& recipe) {
  recipe.prepare.add([](Play&, Job& job) { job.lose_in_drain(); });
  recipe.returned = [](Play& play, Subject&, const std::shared_ptr<Witness>& witness) {
    const auto promise = std::make_shared<Promise<long>>();
    const auto heard = std::make_shared<Count>();
    promise->on_cancel(
        [heard, held = Counted{}] { expect(heard->add() == 0, "on_cancel runs once"); });
    play.signal.finally(Callback{[promise, heard, witness] {
      expect(!promise->set_value(witness->job.number) || heard->get() == 0,
             "on_cancel runs only for a cancel");
    }});
    return promise->future();
  };
}

// A drain loses none of these jobs, because they wait only for calls.
void return_a_chain_of_calls(Recipe& recipe) {
  recipe.set_up.add([](Play& play) { play.set_up_elsewhere(); });
  recipe.returned = [](Play& play, Subject&, const std::shared_ptr<Witness>& witness) {
    witness->job.halves.add();
    const Target home{play.has(trait::pool) ? play.helper : self_in(play)};
    return home.then(play.call_elsewhere(), touch)
        .then(std::function<Future<long>(long)>{[&play](long) { return play.call_elsewhere(); }})
        .then(OnValue{[witness](long) { return witness->job.halves.add(), witness->job.number; }});
  };
  recipe.prepare.add([](Play&, Job& job) { job.may_when_cancelling = outcome::stopped; });
}

// A drain loses none of these jobs, because it waits for its own calls to get room.
void forward_when_room(Recipe& recipe) {
  const auto next = std::make_shared<Proxy<Subject>>();
  recipe.set_up.add([next](Play& play) {
    *next = make_active<Subject>(*play.scheduler, ObjectOptions{}.capacity(1));
  });
  recipe.returned = [next](Play&, Subject&, const std::shared_ptr<Witness>& witness) {
    return next->post_when_room(&Subject::touch).then([witness] { return witness->job.number; });
  };
  recipe.prepare.add([](Play&, Job& job) { job.may_when_cancelling = outcome::stopped; });
}

// Ends with the job's number, unless the inner call is cancelled.
Future<long> call_inside(const std::shared_ptr<Witness>& witness) {
  return send_inner_call(*witness)
      .recover([witness](const std::exception_ptr& error) {
        return check_inner_failure(*witness, error), 0L;
      })
      .then(OnValue{[witness](long) { return witness->job.number; }});
}

void return_an_inner_call(Recipe& recipe) {
  prepare_inner_calls(recipe);
  recipe.returned = [](Play&, Subject&, const std::shared_ptr<Witness>& witness) {
    return call_inside(witness);
  };
}

// The relay has a limit and a shutdown of its own, so a cycle passes through two objects.
void return_a_call_back(Recipe& recipe) {
  prepare_inner_calls(recipe);
  const auto relay = std::make_shared<Proxy<Subject>>();
  recipe.set_up.add([relay](Play& play) {
    *relay = make_active<Subject>(*play.scheduler, ObjectOptions{}.max_in_flight(1));
  });
  recipe.returned = [relay](Play& play, Subject&, const std::shared_ptr<Witness>& witness) {
    return relay->call([witness](Subject&) { return call_inside(witness); })
        .recover([&play, number = witness->job.number](const std::exception_ptr& error) {
          const Outcomes may = (play.has(trait::pool | trait::limit) ? outcome::deadlocked : 0) |
                               (play.has(trait::ending) ? outcome::stopped : 0);
          expect((outcome_of(error) & may) != 0, "a relay's call fails only in a documented way");
          return ledger.note_read(error), number;
        });
  };
  recipe.after_ending.add([relay](Play& play) {
    if (!play.has(trait::stops_objects)) return;
    // One shutdown may give up a cycle through the other before that has become a Deadlock.
    for (Job& job : play.jobs)
      job.may |= play.has(trait::pool | trait::limit) ? outcome::cancelled : 0;
    play.also_awaited.push_back(relay->shutdown(Shutdown::finish).then([] { return 0L; }));
  });
}

void wait_for_own_object(Recipe& recipe) {
  recipe.on_turn.add([](Play& play, Job& job, Subject&) {
    if (job.number % Job::period != 1) return;
    const Future<long> later = Target{self_in(play)}.then(ready_future(0L), touch);
    try {
      later.wait();
      expect(later.error() != nullptr, "a wait for the running object's own call cannot succeed");
    } catch (const Deadlock&) {
    }
  });
}

template <void (*Prepare)(Play&, Job&)>
void for_each_job(Recipe& recipe) {
  recipe.prepare.add(Prepare);
}

void roll_timeout(Play& /*play*/, Job& job) { job.timeout = roll_limit(job); }
void roll_tag(Play& /*play*/, Job& job) { job.tag = job.roll(2) == 0 ? 1 : job.number; }
void throw_in_some(Play& /*play*/, Job& job) { job.throws = job.roll(3) == 0; }

}  // namespace

Features call_features() {
  using namespace trait;
  constexpr Traits limits = option | call_option | time_limit;
  return {
      {"sent by another object", origin, origin, send_from_another_object},
      {"self", origin, origin | pool | many_objects | never_built, send_from_the_object_itself},
      {"sent by continuations", origin | in_continuations | reorders, origin,
       send_from_continuations},
      {"post", way, way | task, post_each},
      {"post_when_room", way, way | task | weak, post_each_when_room},
      {"every", way | periodic, way | task | weak | call_option, call_periodically},
      {"timer", way | reorders, way | task | weak | option | returns_future, call_after_a_timer},
      {"priority", option, 0, give_priorities},
      {"after", option | holds_up, 0, for_each_job<delay_some>},
      {"timeout", limits, time_limit, for_each_job<roll_timeout>},
      {"deadline", limits, time_limit, limit_by_deadline},
      {"guard", option | holds_up, pool, guard_most},
      {"guard that opens for one call", option | holds_up, pool, pass_the_guard_singly},
      {"tag", option, 0, for_each_job<roll_tag>},
      {"replace", option | call_option | holds_up, task, for_each_job<replace_some>},
      {"a call that throws", 0, 0, for_each_job<throw_in_some>},
      {"a call that waits for its own object", holds_up, pool, wait_for_own_object},
      {"a pipeline", returns_future, returns_future, forward_when_room},
      {"a returned chain of calls", returns_future, returns_future, return_a_chain_of_calls},
      {"a returned call on its own object", returns_future | calls_itself, returns_future,
       return_an_inner_call},
      {"a returned call that calls back", returns_future | calls_itself, returns_future,
       return_a_call_back},
      // The signal comes only once all is sent, and a call in flight may keep others from starting.
      {"a returned promise with on_cancel", returns_future, returns_future | blocks_sender,
       return_a_promise},
      {"a returned future", returns_future, returns_future, return_a_future},
  };
}

}  // namespace crossing
