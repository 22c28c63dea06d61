// The calls that a job sends to its own object, and waits for. The object's limit, keys, instances
// and capacity may hold them back, so each such wait must end or be found to be a deadlock.
#include <cstddef>
#include <exception>
#include <vector>

#include "stress/crossing/play.hpp"

namespace crossing {
namespace {

template <class Options>
Future<long> send_inner_with(const Witness& witness, const Options& options) {
  Play& play = witness.play;
  const Job& job = witness.job;
  const auto call = [&] {
    play.inner_calls.add();
    return witness.target.visit([&](const auto& to) { return to.call(options, touch, 0L); });
  };
  if (job.inner == Inner::within) return call().within(*play.scheduler, moment * 5);
  if (job.inner == Inner::when_all)
    return when_all(std::vector{call(), call()}).then([](const std::vector<long>&) { return 0L; });
  if (job.inner == Inner::when_any)
    return when_any(std::vector{call(), call()}).then([](std::size_t) { return 0L; });
  if (job.inner == Inner::when_room) {
    play.inner_calls.add();
    return witness.target
        .visit([&](const auto& to) { return to.post_when_room(options, touch, 0L); })
        .then([] { return 0L; });
  }
  if (job.inner != Inner::keyed || !witness.target.pool) return call();
  play.inner_calls.add();
  return witness.target.pool.call(with(options, key(job.key.value_or(0))), touch, 0L);
}

}  // namespace

void prepare_inner_calls(Recipe& recipe) {
  recipe.prepare.add([](Play& play, Job& job) {
    // A cycle needs all the calls in flight, so in half of the plays all jobs do as the first does.
    Job& first = play.jobs.front();
    const bool follows = &job != &first && first.dice % 256 < 128;
    job.inner =
        follows ? first.inner : static_cast<Inner>(job.roll(static_cast<int>(Inner::when_any) + 1));
    job.inner_interleaves = follows ? first.inner_interleaves : job.roll(3) == 0;
    if (job.inner == Inner::delayed || job.inner == Inner::within) job.lose_in_drain();
  });
}

Future<long> send_inner_call(const Witness& witness) {
  const auto options = with(after(moment * (witness.job.inner == Inner::delayed ? 1 : 0)));
  return witness.job.inner_interleaves ? send_inner_with(witness, with(options, interleave))
                                       : send_inner_with(witness, options);
}

void check_inner_failure(const Witness& witness, const std::exception_ptr& error) {
  const Play& play = witness.play;
  const Job& job = witness.job;
  const bool waits_for_room = job.inner == Inner::when_room;
  const bool needs_permit = play.has(trait::pool) ||
                            (play.has(trait::limit) && (!job.inner_interleaves || waits_for_room));
  const bool rejects =
      play.has(trait::capacity) && !play.has(trait::blocks_sender | trait::drops_calls);
  Outcomes may = 0;
  if (needs_permit) may |= outcome::deadlocked;
  if (rejects && !waits_for_room) may |= outcome::full;
  if (job.inner == Inner::within) may |= outcome::timed_out;
  if (play.has(trait::drops_calls | trait::cancels | trait::ending)) may |= outcome::cancelled;
  if (play.has(trait::ending)) may |= outcome::stopped;
  const Outcomes got = outcome_of(error);
  expect((got & may) != 0, "a call on the job's own object fails only in a documented way");
  if (got != outcome::cancelled) ledger.note_read(error);
}

}  // namespace crossing
