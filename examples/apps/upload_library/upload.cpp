#include "upload.hpp"

#include <algorithm>
#include <random>
#include <string>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

constexpr std::chrono::milliseconds first_delay{250};
constexpr std::chrono::minutes longest_delay{1};
constexpr std::chrono::hours longest_retry_after{1};
constexpr std::chrono::milliseconds yield_for{100};

}  // namespace

Upload::Opened::Opened(Services& services, Job& job, bool is_relinked)
    : destination(services.destination_of(job)),
      source(std::make_shared<Source>(job.file, is_address(job.destination))),
      journal(services.journal_of(job, *destination)),
      transfer{job, *source, *journal, is_relinked},
      target(destination->open(transfer)) {}

Step<Receipt> Upload::invoke(StepContext& step) try {
  return next_step(step);
} catch (const Relinked&) {
  opened_.reset();  // The next target checks what has been sent against the file as it is now.
  run_.is_relinked = true;
  return more();
} catch (const Failure& failure) {
  // The upload retries by itself, and does not use the task's `retry` option, for two reasons. That
  // option resets its count on reported progress, which here includes bytes that the server may
  // never confirm. And the server may name the delay.
  if (failure.cause() == Cause::no_room && opened_) opened_->target->release_room();
  if (failure.cause() != Cause::transient) throw;
  if (run_.failures++ >= job_.options.retries) {
    services_->outages.note_failure(job_);
    throw;
  }
  return more_after(delay_after(failure));
}

Step<Receipt> Upload::next_step(StepContext& step) {
  const auto now = Clock::now();
  if (!std::exchange(has_begun_, true) && services_->outages.covers(job_))
    run_.failures = job_.options.retries;
  if (services_->precedence.must_yield(step.priority(), now)) return more_after(yield_for);
  if (!opened_) opened_.emplace(*services_, job_, run_.is_relinked);
  if (const auto next = services_->pace.next_piece(); now < next) {
    services_->precedence.claim(step.priority(), next);
    return more_after(next - now);
  }
  if (const auto wait = opened_->source->time_to_settle(); wait.count() > 0)
    return more_after(wait);
  std::optional<Future<void>>& flushed = opened_->flushed;
  if (!flushed && opened_->target->needs_flush())
    flushed = services_->flusher.run([source = opened_->source] { source->flush(); });
  if (flushed && !flushed->ready()) return more_when(*flushed);
  return send_next_piece(step, now);
}

Step<Receipt> Upload::send_next_piece(StepContext& step, Clock::time_point now) {
  Pace& pace = services_->pace;
  const Advance advance = opened_->target->advance(pace.allowance(opened_->transfer.chunk_size()));
  pace.spend(advance.sent, now);
  run_.sent += advance.sent;
  if (advance.confirmed > run_.furthest || advance.finished) {
    services_->outages.note_progress(job_);
    run_.furthest = advance.confirmed;
    run_.failures = 0;
  }
  const std::uint64_t size = opened_->source->size();
  if (advance.finished) {
    Receipt receipt = opened_->target->receipt();
    receipt.size = size;
    receipt.sent = run_.sent;
    opened_.reset();
    step.report(size, size);
    return done(std::move(receipt));
  }
  services_->precedence.claim(step.priority(), now, advance.wait.value_or(Future<void>{}));
  // A run that resumes first checks what has arrived. Its progress must not drop back meanwhile.
  shown_ = std::max(advance.confirmed + advance.unconfirmed, run_.sent == 0 ? shown_ : 0);
  step.report(std::min(shown_, std::max<std::uint64_t>(size, 1) - 1), size);
  return advance.wait ? more_when(*advance.wait) : more();
}

// The delay doubles with each failure. The jitter keeps many clients from coming back at the same
// moment.
Clock::duration Upload::delay_after(const Failure& failure) {
  const std::chrono::seconds asked = failure.retry_after();
  std::string note = failure.what();
  if (asked.count() > 0) note += "; it asks for a wait of " + std::to_string(asked.count()) + " s";
  if (asked > longest_retry_after) throw Unreachable{note, asked};
  job_.notify(note);
  const auto doubled = first_delay * (1 << std::min(run_.failures - 1, 16));
  const Clock::duration delay = std::min<Clock::duration>(doubled, longest_delay);
  std::random_device dice;
  const Clock::duration jitter{
      std::uniform_int_distribution<Clock::rep>{0, delay.count() / 2}(dice)};
  return std::max<Clock::duration>(delay, asked) + jitter;
}

void Upload::stop() noexcept {
  try {
    if (opened_) opened_->target->announce_stop();
  } catch (...) {  // What on_note throws here has nowhere to go.
  }
  opened_.reset();
  run_ = {};
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
