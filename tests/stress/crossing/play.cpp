#include "stress/crossing/play.hpp"

#include <exception>
#include <utility>

namespace crossing {
namespace {

std::size_t messages_in(const SchedulerStats& stats) {
  return stats.queued + stats.held + stats.sleeping + stats.running;
}

void note_report(const std::exception_ptr& error) {
  expect(outcome_of(error) != outcome::cancelled, "the error handler never hears of Cancelled");
  ledger.note_report(error);
}

}  // namespace

Witness::Witness(Play& of, Job& about) : play(of), job(about) {
  play.witnesses.add();
  if (play.has(trait::calls_itself)) target = *job.target;
}

Witness::~Witness() {
  if (told && job.runs.get() == 0) told->set_error(std::make_exception_ptr(NeverRan{}));
  if (told && job.throws) told->set_error(std::make_exception_ptr(Planned{}));
  if (told) told->set_value(job.number);
  if (told) static_cast<void>(told->future().error());  // A refused post has no other reader.
  play.witnesses.add(-1);
}

Play::Play(const Recipe& to_follow, Shape shape, long size, std::uint64_t seed)
    : recipe(to_follow),
      scheduler(recipe.make_scheduler(recipe.strategy)),
      helper(make_active<Subject>(*scheduler)),
      shape_(shape),
      size_(size),
      seed_(seed) {
  scheduler->on_error(note_report);
  // Until its first drive, a manual scheduler has no driver that could be in a deadlock.
  if (!has(trait::threads)) scheduler->run_one();
}

void Play::run(const std::function<void()>& when_idle) {
  const Promise<long> midway;
  const Promise<long> afterwards;
  signal = midway.future();
  unending = afterwards.future();
  // Many jobs share these futures. A second continuation keeps a cancel() from passing up to them.
  for (const Future<long>& shared : {signal, unending}) shared.finally(Callback{[] {}});

  make_jobs();
  recipe.origin ? recipe.origin(*this) : send_all();
  are_all_sent = true;
  steer(0);
  for (long i = 0; i < size_ / 2 && !has(trait::threads); ++i) scheduler->run_one();
  steer(1);
  recipe.midway(*this);
  midway.set_value(0);
  recipe.ending(*this);
  recipe.after_ending(*this);
  wait_for_the_work();

  audit_work();
  audit_stats();
  recipe.checks(*this);
  links_ = std::deque<Link>{};
  jobs = std::deque<Job>{};
  ends = std::vector<End>{};
  also_awaited = std::vector<Future<long>>{};
  if (has(trait::many_objects)) targets = std::deque<Target>{};
  // The counts may take a moment to reach zero, if a coroutine has left a timer behind.
  while (scheduler->wait_idle(), messages_in(scheduler->stats()) > 0) drive();
  // All calls on an object that was never built fail with one exception. A tick may fail on a
  // worker before anything follows its future, and is then reported as well.
  ledger.balance(has(trait::never_built) || (has(trait::periodic) && has(trait::threads)));
  when_idle();
  afterwards.set_value(0);
  scheduler->shutdown();
  ledger.clear();
}

Target Play::make_target() const {
  const ObjectOptions& options = recipe.object;
  const bool fails = has(trait::never_built);
  const auto life = std::make_shared<int>();
  Target target{{}, {}, life};
  if (has(trait::pool)) {
    target.pool = make_pool<Subject>(*scheduler, 2, options, life, fails);
  } else if (has(trait::built_later)) {
    target.proxy = has(trait::derived)
                       ? make_active_async<DerivedSubject>(*scheduler, options, life, fails)
                       : make_active_async<Subject>(*scheduler, options, life, fails);
  } else {
    target.proxy = has(trait::derived)
                       ? make_active<DerivedSubject>(*scheduler, options, life, fails)
                       : make_active<Subject>(*scheduler, options, life, fails);
  }
  return target;
}

void Play::make_jobs() {
  const long count = shape_ == Shape::backlog ? size_ : 2;
  for (long number = 1; number <= count; ++number) {
    if (targets.empty() || has(trait::many_objects)) targets.push_back(make_target());
    Job& job = jobs.emplace_back();
    job.number = number;
    job.dice = (seed_ * Job::period + static_cast<std::uint64_t>(number % Job::period)) *
               0x9e3779b97f4a7c15U;
    job.target = &targets.back();
    recipe.prepare(*this, job);
    job.is_unread = job.throws && job.roll(2) == 0;
  }
  recipe.set_up(*this);
}

void Play::send_all() {
  recipe.before_sending(*this);
  for (Job& job : jobs) send(job);
}

void Play::send(Job& job) {
  join_line(job);
  if (!job.may_start_early) job.not_before = scheduler->now() + job.delay;
  job.future = recipe.way ? recipe.way(*this, job) : send_call(*this, job);
  recipe.after_sending(*this, job);
  Future<long> last = job.future;
  for (long i = 0; i < (shape_ == Shape::backlog ? 1 : size_); ++i) {
    last = add_links(job, shape_ == Shape::chain ? last : job.future);
    if (shape_ == Shape::fan) ends.push_back({&job, last});
  }
  if (shape_ != Shape::fan) ends.push_back({&job, last});
}

// The jobs of one line must start in the order of their numbers.
void Play::join_line(Job& job) {
  if (job.delay > Clock::duration::zero() || has(trait::many_objects)) return;
  // A call that waits for room counts as sent only once it has got room.
  const bool may_wait = has(trait::capacity) && has(trait::way | trait::blocks_sender);
  if (may_wait && job.replaces) return;
  if (job.key) {
    if (*job.key < 0 || may_wait || has(trait::in_continuations)) return;
    job.line = &lines_.at(static_cast<std::size_t>(*job.key));
  } else if (!has(trait::reorders | trait::pool)) {
    const int level = static_cast<int>(job.priority.value_or(Priority::normal)) + 1;
    job.line = &lines_.at(static_cast<std::size_t>(level) * 2 + (job.is_guarded ? 1 : 0));
  }
}

Future<long> Play::add_links(Job& job, Future<long> source) {
  for (const auto& make : recipe.links) {
    Link& link = links_.emplace_back();
    link.job = &job;
    link.source = std::move(source);
    make(*this, link);
    source = link.result;
  }
  return source;
}

long Play::serve(Job& job, Subject& subject) {
  expect(subject.inside.add() == 0, "an object runs one call at a time");
  const long turn = job.runs.add();
  expect(turn < job.turns, "nothing runs twice");
  expect(!job.is_guarded || subject.open, "a guard holds its call");
  expect(scheduler->now() >= job.not_before, "a delayed call is not early");
  if (turn == 0 && job.line) {
    expect(std::exchange(*job.line, job.number) < job.number, "order is kept");
  }
  ++subject.served;
  recipe.on_start(*this, job);
  recipe.on_turn(*this, job, subject);
  subject.inside.add(-1);
  if (job.throws) ledger.raise(Planned{});
  return job.number;
}

// Steers every third end. The seed chooses which of those come in which half.
void Play::steer(std::size_t half) {
  for (std::size_t i = (seed_ + half) % 2 * 3; i < ends.size(); i += 6) {
    recipe.steer(*this, ends[i]);
  }
}

void Play::set_up_elsewhere() {
  if (far_helper) return;
  if (has(trait::threads)) {
    far_scheduler = std::make_unique<Scheduler>();
    far_scheduler->on_error(note_report);
  }
  far_helper = far_scheduler ? make_active<Subject>(*far_scheduler) : helper;
}

Future<long> Play::call_elsewhere() const { return far_helper.call(touch, 0L); }

Future<long> Play::timer(Clock::duration span) const {
  return scheduler->timer(span).then([] { return 0L; });
}

// Makes some progress while the caller's condition does not hold.
void Play::drive() const {
  if (has(trait::threads)) return detail::sleep_for(moment);
  if (scheduler->run_one()) return;
  const std::optional<Clock::time_point> next = scheduler->next_timer();
  const Clock::duration span = next ? *next - scheduler->now() : ages;
  if (span * 2 > ages) {
    // run_one() may have ended the work without running a message, as it does for a timer.
    expect(++idle_drives_ < 100, "all work ends");
    return;
  }
  has(trait::real_time) ? detail::sleep_for(span) : scheduler->advance(span);
}

void Play::finish(const Future<long>& future) const {
  if (has(trait::threads)) future.wait();
  while (!future.ready()) drive();
}

void Play::wait_for_the_work() {
  for (const Job& job : jobs) finish(job.future);
  for (const Link& link : links_) finish(link.result);
  for (const Future<long>& future : also_awaited) finish(future);
  for (Job& job : jobs) {
    if (job.task) job.partials.add(static_cast<long>(job.task.take_partials().size()));
    job.task = {};
  }
  while (witnesses.get() > 0) drive();
  if (far_scheduler) far_scheduler->wait_idle();
  scheduler->wait_idle();
}

void Play::allow_for(Shutdown how) {
  is_cancelling = is_cancelling || how == Shutdown::cancel;
  for (Job& job : jobs) {
    const bool is_lost = how == Shutdown::drain    ? job.is_lost_in_drain
                         : how == Shutdown::finish ? job.is_lost_in_finish
                                                   : true;
    job.may |= job.may_in_shutdown | (is_lost ? outcome::cancelled : 0);
    if (how == Shutdown::cancel) job.may |= job.may_when_cancelling;
  }
  for (Link& link : links_) link.may |= link.may_in_shutdown;
}

void Play::allow_for_no_proxy() {
  for (Job& job : jobs) job.may |= job.needs_a_proxy ? outcome::cancelled : 0;
  for (Link& link : links_) link.may |= link.is_weak ? outcome::cancelled : 0;
}

}  // namespace crossing
