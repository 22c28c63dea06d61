#include "work.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <memory>
#include <mutex>

#include <activo/mq/processor.hpp>

#include "job.hpp"
#include "patience.hpp"
#include "text.hpp"
#include "upload.hpp"

namespace jobs {
namespace {

// The checkpoint travels with the message, to whichever worker gets it next.
class MessageJournal final : public upload::Journal {
 public:
  MessageJournal(mq::Delivery& delivery, std::unique_ptr<upload::Destination> destination)
      : delivery_(delivery), destination_(std::move(destination)) {}

  void clear() override {}  // Completing the message does that.

 private:
  std::optional<std::string> read() const override {
    if (delivery_.checkpoint().empty()) return std::nullopt;
    return delivery_.checkpoint();
  }
  void write(const std::string& bytes) override try {
    delivery_.save_checkpoint(bytes);
  } catch (const mq::QueueGone&) {
    throw;
  } catch (const mq::BrokerError& error) {
    throw upload::Transient{error.what()};  // An outage of the broker need not cost the job a try.
  }

  mq::Delivery& delivery_;
  std::unique_ptr<upload::Destination> destination_;  // Kept here, as it must outlive the target.
};

// Returns whether it could be written.
bool print(std::ostream& stream, const std::string& line) {
  static std::mutex mutex;
  const std::lock_guard lock{mutex};
  return static_cast<bool>(stream << line + '\n' << std::flush);
}

void complain(const std::string& text) {
  print(std::cerr, "activo-jobs: " + upload::printable(text));
}

// Nothing else keeps the address that a server gave the file.
void announce(const upload::Receipt& receipt) {
  if (print(std::cout, receipt.location)) return;
  complain("a file arrived at " + receipt.location + ", but stdout cannot be written");
}

// Turns deliveries into uploads. Any thread may use it.
class Uploads {
 public:
  Uploads(const mq::Queue& queue, const QueueFiles& own, const WorkOptions& options)
      : queue_(queue),
        own_(own),
        has_header_file_(std::any_of(options.transfer.headers.begin(),
                                     options.transfer.headers.end(),
                                     std::mem_fn(&upload::HeaderSource::can_change))),
        transfer_(options.transfer),
        pace_(transfer_.limit_rate, transfer_.chunk_size),
        patience_(Patience::Seconds{options.patience}, Patience::Seconds{options.longest_delay}) {}

  activo::Future<upload::Receipt> start(mq::Delivery& delivery) {
    const Job job = Job::from(delivery.message());
    own_.check(job);
    try {
      const activo::Future<upload::Receipt> run = launch(job, delivery).future();
      // Unlike then(), this never ends before the task, which uses the delivery.
      return run.finally([this, job, run, &delivery] {
        if (run.error()) return defer_if_worth_it(job, delivery, run.error());
        announce(run.get());
      });
    } catch (...) {
      defer_if_worth_it(job, delivery, std::current_exception());
      throw;
    }
  }

  // A job that is added again, or retried, gets new patience.
  void note(const mq::Settlement& end) {
    using Outcome = mq::Settlement::Outcome;
    if (end.outcome == Outcome::completed || end.outcome == Outcome::dead_lettered)
      patience_.forget(end.message);
  }

  void cancel() { scheduler_.shutdown(activo::Shutdown::cancel); }

 private:
  activo::Task<upload::Receipt> launch(const Job& job, mq::Delivery& delivery) {
    upload::Options transfer = with_fresh_headers();
    transfer.destination = job.destination;
    transfer.overwrite = job.overwrite;
    auto destination = upload::destination_of(transfer);
    const upload::Destination& where = *destination;
    auto servant = std::make_unique<upload::Upload>(
        job.file, where, std::make_unique<MessageJournal>(delivery, std::move(destination)), pace_,
        [file = job.file](const std::string& text) { complain(file + ": " + text); });
    return upload::start_upload(scheduler_, std::move(servant), transfer.retries);
  }

  // A token may have been replaced since the last job.
  upload::Options with_fresh_headers() {
    const std::lock_guard lock{mutex_};
    for (upload::HeaderSource& source : transfer_.headers) {
      try {
        source.refresh();
      } catch (const std::exception& error) {
        complain(std::string{error.what()} + "; going on with the headers that it had");
      }
    }
    return transfer_;
  }

  // What is not the job's fault does not count as a try. The processor reports the error.
  void defer_if_worth_it(const Job& job, mq::Delivery& delivery, const std::exception_ptr& error) {
    std::error_code ignored;
    bool is_away = !upload::is_address(job.destination) &&
                   !std::filesystem::is_directory(job.destination, ignored);
    bool is_busy = false;
    try {
      std::rethrow_exception(error);
    } catch (const activo::Error&) {
      return;  // It was cancelled, or the queue has failed.
    } catch (const upload::Busy&) {
      is_busy = true;
    } catch (const upload::Transient&) {
      is_away = true;
    } catch (const upload::Unauthorized&) {
      is_away = has_header_file_;
    } catch (const std::exception&) {  // It depends on whether the folder is there.
    }
    // A queue that allows one delivery has been set up never to try again.
    is_away = is_away && queue_.options().max_deliveries > 1;
    const auto delay =
        is_away || is_busy ? patience_.delay_for(delivery.message(), is_busy) : std::nullopt;
    try {
      if (!delay) return;
      delivery.defer(*delay);
      complain(job.file + ": it will be tried again in " +
               std::to_string(std::lround(std::ceil(delay->count()))) + " s");
    } catch (const activo::Error& failure) {
      complain(failure.what());
    }
  }

  const mq::Queue& queue_;
  const QueueFiles& own_;
  const bool has_header_file_;  // Then a token that has expired may yet be replaced.
  std::mutex mutex_;            // Guards `transfer_`.
  upload::Options transfer_;
  upload::Pace pace_;
  Patience patience_;
  activo::Scheduler scheduler_;
};

// The processor does not report one partition that is gone, so this does, through `gone`.
bool is_empty(const mq::Queue& queue, const activo::Promise<void>& gone) {
  try {
    const mq::Counts counts = queue.counts();
    return counts.ready + counts.locked + counts.scheduled == 0;
  } catch (const mq::QueueGone&) {
    gone.set_error(std::current_exception());
    return false;
  } catch (const mq::BrokerError&) {
    return false;  // The processor reports it.
  }
}

}  // namespace

int work(const mq::Queue& queue, const QueueFiles& own, const WorkOptions& options,
         const upload::Signals& signals) {
  Uploads uploads{queue, own, options};
  const auto start = [&](mq::Delivery& delivery) { return uploads.start(delivery); };

  mq::ProcessorOptions settings;
  settings.min_concurrent_calls = options.min_workers;
  settings.max_concurrent_calls = options.max_workers;
  const activo::Promise<void> gone;  // It fails once the queue is gone.
  settings.on_error = [&](const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const mq::QueueGone&) {
      gone.set_error(error);
    } catch (const std::exception& failure) {
      complain(failure.what());
    }
  };
  settings.on_settled = [&](const mq::Settlement& end) { uploads.note(end); };
  mq::Processor processor{queue, start, settings};

  const auto interrupted = activo::when_any(signals.stop(), gone.future());
  if (options.until_empty) {
    while (!interrupted.wait_for(std::chrono::milliseconds{250}) && !is_empty(queue, gone)) {
    }
  } else {
    interrupted.wait();
  }
  const int signal = signals.received();
  // Paused first, so that the cancelled uploads go back with no delivery counted.
  processor.pause();
  uploads.cancel();
  processor.stop();
  if (gone.future().ready()) gone.future().get();
  if (signal != 0) return 128 + signal;
  return std::cout ? 0 : 1;
}

}  // namespace jobs
