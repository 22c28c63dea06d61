// The ways of sending a job. The options of a call are part of its type, so this is the one place
// where choices made at run time become template arguments. It keeps their number small.
#include <exception>
#include <memory>
#include <utility>

#include "stress/crossing/play.hpp"

namespace crossing {
namespace {

constexpr long several_turns = 3;

// Ends a periodic call after its last tick.
struct LastTick : Planned {};

void count_tick(const Witness& witness) {
  const Job& job = witness.job;
  if (job.turns > 1 && job.runs.get() == job.turns) throw LastTick{};
}

struct Work {
  long operator()(Subject& subject) const {
    count_tick(*witness);
    return witness->play.serve(witness->job, subject);
  }
  std::shared_ptr<Witness> witness;
};

struct WorkWithFuture {
  Future<long> operator()(Subject& subject) const {
    Work{witness}(subject);
    Play& play = witness->play;
    Future<long> returned = play.recipe.returned(play, subject, witness);
    play.recipe.on_returned(play, witness->job, returned);
    return returned;
  }
  std::shared_ptr<Witness> witness;
};

struct StepOfWork {
  Step<long, long> operator()(Subject& subject, StepContext& step) {
    Play& play = witness->play;
    Job& job = witness->job;
    if (job.throws) job.attempts == 1 ? ledger.raise(Planned{}) : throw Planned{};
    if (pauses_left > 0) return play.recipe.between_steps[--pauses_left](play);
    if (std::exchange(owes_a_future, false)) {
      return more_when(play.recipe.returned(play, subject, witness));
    }
    if (job.runs.get() == job.turns) return done(job.number);
    play.serve(job, subject);
    step.report(static_cast<std::uint64_t>(job.runs.get()), several_turns);
    pauses_left = play.recipe.between_steps.size();
    owes_a_future = play.recipe.returned != nullptr;
    return more(job.runs.get());
  }
  std::shared_ptr<Witness> witness;
  std::size_t pauses_left = 0;
  bool owes_a_future = false;
};

auto periodic_options(const Job& job) {
  return with(job.priority.value_or(Priority::normal), after(job.delay), tag(job.tag));
}

auto general_options(const Job& job) {
  return with(periodic_options(job), job.deadline
                                         ? deadline(*job.deadline)
                                         : timeout(job.timeout.value_or(Clock::duration::max())));
}

// Calls `send(handle, options)`. A call with no options, or only a priority, has a path of its own
// in the library.
template <class Send>
auto with_options(const Job& job, Send send) {
  const auto general = general_options(job);
  const auto latest = with(general, replace(job.replaces.value_or(0)));
  const bool is_plain = job.delay == Clock::duration::zero() && !job.timeout && !job.deadline &&
                        job.tag == 0 && !job.replaces;
  if (const Pool<Subject>& pool = job.target->pool) {
    if (job.key && job.replaces) return send(pool, with(latest, key(*job.key)));
    if (job.replaces) return send(pool, latest);
    if (job.key && job.interleaves) return send(pool, with(general, key(*job.key), interleave));
    if (job.key) return send(pool, with(general, key(*job.key)));
    if (job.interleaves) return send(pool, with(general, interleave));
    return is_plain && !job.priority ? send(pool, with()) : send(pool, general);
  }
  const Proxy<Subject>& proxy = job.target->proxy;
  if (job.is_guarded && job.replaces) return send(proxy, with(latest, when(&Subject::is_open)));
  if (job.replaces) return send(proxy, latest);
  const auto guarded = with(general, when(&Subject::is_open));
  if (job.is_guarded && job.interleaves) return send(proxy, with(guarded, interleave));
  if (job.is_guarded) return send(proxy, guarded);
  if (job.interleaves) return send(proxy, with(general, interleave));
  if (!is_plain) return send(proxy, general);
  return job.priority ? send(proxy, with(*job.priority)) : send(proxy, with());
}

// Calls `use` with `options`, and with `interleave` as well if the job has that.
template <class Options, class Use>
auto maybe_interleaved(const Job& job, const Options& options, Use use) {
  return job.interleaves ? use(with(options, interleave)) : use(options);
}

// Calls `send(handle, options, work)`.
template <class Send>
auto with_work(const std::shared_ptr<Witness>& witness, Send send) {
  return with_options(witness->job, [&](const auto& handle, const auto& options) {
    return witness->play.recipe.returned ? send(handle, options, WorkWithFuture{witness})
                                         : send(handle, options, Work{witness});
  });
}

// Calls `use` with a weak proxy if the play asks for one.
template <class Use>
auto through(const Play& play, const Proxy<Subject>& proxy, Use use) {
  return play.has(trait::weak) ? use(proxy.weak()) : use(proxy);
}

template <class Use>
auto through(const Play& /*play*/, const Pool<Subject>& pool, Use use) {
  return use(pool);
}

}  // namespace

Future<long> send_call(Play& play, Job& job) {
  return with_work(std::make_shared<Witness>(play, job),
                   [&](const auto& handle, const auto& options, const auto& work) {
                     return through(play, handle,
                                    [&](const auto& to) { return to.call(options, work); });
                   });
}

Future<long> send_post(Play& play, Job& job) {
  const auto witness = std::make_shared<Witness>(play, job);
  const bool is_accepted =
      with_work(witness, [&](const auto& handle, const auto& options, const auto& work) {
        return through(play, handle, [&](const auto& to) { return to.post(options, work); });
      });
  job.must_not_run = !is_accepted;
  if (is_accepted) job.may_be_turned_away &= outcome::cancelled;
  return witness->told.emplace().future();
}

Future<long> send_post_when_room(Play& play, Job& job) {
  const auto witness = std::make_shared<Witness>(play, job);
  const Future<void> room =
      with_work(witness, [](const auto& handle, const auto& options, const auto& work) {
        return handle.post_when_room(options, work);
      });
  return room.then([ran = witness->told.emplace().future()] { return ran; });
}

Future<long> send_periodic(Play& play, Job& job) {
  const auto witness = std::make_shared<Witness>(play, job);
  job.turns = several_turns;
  job.line = nullptr;
  const auto every = [&](const auto& handle, const auto& options) {
    return play.recipe.returned ? handle.every(moment, options, WorkWithFuture{witness})
                                : handle.every(moment, options, Work{witness});
  };
  const auto ticking = maybe_interleaved(job, periodic_options(job), [&](const auto& options) {
    return job.is_guarded ? every(job.target->proxy, with(options, when(&Subject::is_open)))
                          : job.target->visit([&](const auto& to) { return every(to, options); });
  });
  return ticking.then([] { return 0L; }).recover([&job](const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const LastTick&) {
      return ledger.note_read(error), job.number;
    } catch (...) {
      read_and_throw_again(error);
    }
  });
}

Future<long> send_task(Play& play, Job& job) {
  job.turns = several_turns;
  const auto start_with = [&](const auto& options) {
    const StepOfWork step{std::make_shared<Witness>(play, job)};
    return job.starts_suspended ? job.target->proxy.start(with(options, suspended), step)
                                : job.target->proxy.start(options, step);
  };
  const auto retried = with(general_options(job), retry(job.attempts, moment));
  job.task = maybe_interleaved(job, retried, [&](const auto& options) {
    return job.is_guarded ? start_with(with(options, when(&Subject::is_open)))
                          : start_with(options);
  });
  return job.task.future();
}

}  // namespace crossing
