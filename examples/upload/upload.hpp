// The servant that uploads one file. Each step sends the next piece and returns. It never waits
// itself: it tells the scheduler what to wait for, and the worker is free meanwhile.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <activo/activo.hpp>

#include "background.hpp"
#include "errors.hpp"
#include "pace.hpp"
#include "target.hpp"

namespace upload {

struct Receipt {
  std::string location;
  std::uint64_t size = 0;
  std::uint64_t resumed_from = 0;
  std::uint64_t sent = 0;  // By this run, with any bytes that had to go twice.
};

class Upload final : public activo::Servant<Receipt> {
 public:
  Upload(const fs::path& file, const Destination& destination, std::unique_ptr<Journal> journal,
         Pace& pace, Notify notify)
      : source_(file),
        journal_(std::move(journal)),
        notify_(std::move(notify)),
        pace_(pace),
        target_(destination.open(file, {source_, *journal_, notify_})) {}

  activo::Step<Receipt> invoke(activo::StepContext& step) override {
    try {
      return send_next_piece(step);
    } catch (const Transient& error) {
      notify_(error.what());
      throw;  // The task's `retry` option backs off and comes here again.
    } catch (...) {
      return activo::fail(std::current_exception());
    }
  }

  void failed(std::exception_ptr /*error*/) noexcept override { target_->interrupt(); }
  void cancelled() noexcept override { target_->interrupt(); }

 private:
  activo::Step<Receipt> send_next_piece(activo::StepContext& step) {
    const auto now = activo::Clock::now();
    if (now < pace_.next_piece()) return activo::more_after(pace_.next_piece() - now);
    if (const auto wait = source_.time_to_settle(); wait.count() > 0)
      return activo::more_after(wait);
    if (!flushed_) flushed_ = background_.run([this] { source_.flush(); });
    if (!flushed_->ready()) return activo::more_when(*flushed_);

    const Advance advance = target_->advance(pace_.allowance());
    pace_.spend(advance.sent, now);
    sent_ += advance.sent;
    step.report(advance.confirmed, source_.size());

    if (advance.wait) return activo::more_when(*advance.wait);
    if (!advance.finished) return activo::more();
    return activo::done(
        Receipt{target_->location(), source_.size(), target_->resumed_from(), sent_});
  }

  Source source_;
  std::unique_ptr<Journal> journal_;
  Notify notify_;
  Pace& pace_;
  std::unique_ptr<Target> target_;
  std::uint64_t sent_ = 0;
  std::optional<activo::Future<void>> flushed_;
  Background background_;
};

// At low priority, so that all else on the scheduler gets in between the steps.
inline activo::Task<Receipt> start_upload(activo::Scheduler& scheduler,
                                          std::unique_ptr<Upload> upload, int retries) {
  const auto patience = activo::retry(retries + 1, std::chrono::milliseconds{250});
  return activo::start(scheduler, activo::with(activo::Priority::low, patience), std::move(upload));
}

}  // namespace upload
