#include "work.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <iostream>
#include <memory>
#include <mutex>

#include <activo/mq/processor.hpp>

#include "job.hpp"
#include "json.hpp"
#include "patience.hpp"
#include "tool.hpp"
#include "upload_library/url.hpp"

namespace jobs {
namespace {

using Cause = upload::Failure::Cause;

// The longest Retry-After of a server that is obeyed.
constexpr std::chrono::hours longest_asked{24};

// The checkpoint travels with the message, to whichever worker gets it next.
void save_checkpoint(mq::Delivery& delivery, const std::string& state) try {
  delivery.save_checkpoint(state);
} catch (const mq::QueueGone&) {
  throw;
} catch (const mq::BrokerError& error) {
  // An outage of the broker need not cost the job a try.
  throw upload::Failure{Cause::transient, error.what()};
}

// Returns whether the line could be written.
bool print(std::ostream& stream, const std::string& line) {
  static std::mutex mutex;
  const std::lock_guard lock{mutex};
  return static_cast<bool>(stream << line + '\n' << std::flush);
}

void complain(const std::string& text) {
  print(std::cerr, "activo-jobs: " + tool::printable(text));
}

// Prints which file went where. The address that a server gave the file is recorded nowhere else,
// so it goes to stderr unless stdout has taken it together with the file's name.
void announce(const Job& job, const upload::Receipt& receipt, bool as_json) {
  if (receipt.was_there) complain(job.file + ": " + tool::was_there_note);
  if (!receipt.confirmed) complain(job.file + ": " + tool::unconfirmed_error);
  const bool is_printed =
      print(std::cout, as_json ? tool::json_of(job.file, receipt) : receipt.location);
  if (as_json && is_printed) return;
  complain(job.file + ": it arrived at " + receipt.location +
           (is_printed ? "" : ", but stdout cannot be written"));
}

// If a command-line flag would help with the error, throws an error whose text names that flag.
void add_advice(const std::exception_ptr& error, bool withheld_headers) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& failure) {
    std::string text = tool::with_advice(failure);
    if (withheld_headers && tool::has_cause(failure, Cause::unauthorized))
      text += " (--headers-for does not name this server)";
    if (text != failure.what()) throw std::runtime_error{text};
  }
}

// Turns deliveries into uploads. Any thread may use it.
class Uploads {
 public:
  Uploads(const mq::Queue& queue, const QueueFiles& own, const WorkOptions& options)
      : queue_(queue),
        own_(own),
        has_header_file_(std::any_of(options.sending.headers.begin(), options.sending.headers.end(),
                                     std::mem_fn(&tool::HeaderSource::can_change))),
        prints_json_(options.sending.json),
        header_origins_(options.header_origins),
        transfer_(options.sending.transfer),
        headers_(options.sending.headers),
        patience_(Patience::Seconds{options.patience}, Patience::Seconds{options.longest_delay}),
        uploader_(scheduler_, options.sending.settings) {}

  activo::Future<upload::Receipt> start(mq::Delivery& delivery) {
    const Job job = Job::from(delivery.message());
    own_.check(job);
    const activo::Future<upload::Receipt> run = launch(job, delivery).future();
    // Unlike then(), finally() never ends before the task does, even when it is cancelled. That
    // matters because the task uses the delivery.
    return run.finally([this, job, run, &delivery] {
      if (!run.error()) {
        if (!run.get().confirmed) has_unconfirmed_ = true;
        return announce(job, run.get(), prints_json_);
      }
      defer_if_worth_it(job, delivery, run.error());
      add_advice(run.error(), !header_origins_.empty() && !gets_headers(job));
    });
  }

  // Forgets how long a finished job has waited, so that its wait starts from zero if it is added or
  // retried.
  void note(const mq::Settlement& end) {
    using Outcome = mq::Settlement::Outcome;
    if (end.outcome == Outcome::completed || end.outcome == Outcome::dead_lettered)
      patience_.forget(end.message);
  }

  void cancel() { scheduler_.shutdown(activo::Shutdown::cancel); }

  bool has_unconfirmed() const { return has_unconfirmed_; }

 private:
  // The library in turn keeps the headers from any other origin that the server sends it to.
  bool gets_headers(const Job& job) const {
    const tool::Url url{job.destination};
    return url.is_http() && header_origins_.count(url.origin()) != 0;
  }

  activo::Task<upload::Receipt> launch(const Job& job, mq::Delivery& delivery) {
    upload::Options options = transfer_;
    options.overwrite = job.overwrite;
    options.name = job.name;
    options.keep_time = job.keep_time;
    options.headers = gets_headers(job) ? fresh_headers() : nullptr;
    options.on_note = [file = job.file](const std::string& text) { complain(file + ": " + text); };
    options.state = delivery.checkpoint();
    options.save_state = [&delivery](const std::string& state) {
      save_checkpoint(delivery, state);
    };
    return uploader_.start(job.file, job.destination, std::move(options));
  }

  // Reads the header files again, since a token in one may have been replaced since the last job.
  std::function<std::vector<upload::Header>()> fresh_headers() {
    const std::lock_guard lock{mutex_};
    for (tool::HeaderSource& source : headers_) {
      try {
        source.refresh();
      } catch (const std::exception& error) {
        complain(std::string{error.what()} + "; going on with the headers that it had");
      }
    }
    return tool::headers_of(headers_);
  }

  // Defers the job if its destination is away or busy, so that the failure does not count as a
  // delivery. The processor reports the error.
  void defer_if_worth_it(const Job& job, mq::Delivery& delivery, const std::exception_ptr& error) {
    std::error_code ignored;
    bool is_away = !tool::is_address(job.destination) &&
                   !std::filesystem::is_directory(job.destination, ignored);
    bool is_busy = false;
    Patience::Seconds asked{};
    try {
      std::rethrow_exception(error);
    } catch (const activo::Error&) {
      return;  // The upload was cancelled, or the queue has failed.
    } catch (const upload::Failure& failure) {
      is_busy = failure.cause() == Cause::busy;
      is_away = is_away || failure.cause() == Cause::transient ||
                (failure.cause() == Cause::unauthorized && has_header_file_ && gets_headers(job));
      asked = failure.retry_after();
      // Any other error is deferred only if the destination folder is missing.
    } catch (const std::exception&) {
    }
    // A queue that allows one delivery has been set up never to try again.
    is_away = is_away && queue_.options().max_deliveries > 1;
    auto delay =
        is_away || is_busy ? patience_.delay_for(delivery.message(), is_busy) : std::nullopt;
    try {
      if (!delay) return;
      delay = std::max(*delay, std::min<Patience::Seconds>(asked, longest_asked));
      delivery.defer(*delay);
      complain(job.file + ": it will be tried again in " +
               std::to_string(std::lround(std::ceil(delay->count()))) + " s");
    } catch (const activo::Error& failure) {
      complain(failure.what());
    }
  }

  const mq::Queue& queue_;
  const QueueFiles& own_;
  const bool has_header_file_;  // If so, a token that has expired may still be replaced.
  const bool prints_json_;
  const std::set<std::string> header_origins_;
  const upload::Options transfer_;
  std::atomic<bool> has_unconfirmed_{false};
  std::mutex mutex_;  // Guards `headers_`.
  std::vector<tool::HeaderSource> headers_;
  Patience patience_;
  activo::Scheduler scheduler_;
  upload::Uploader uploader_;
};

// The processor does not report a single partition that has been removed, so this function does, by
// failing `gone`.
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
         const tool::Signals& signals) {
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
  gone.set_value();  // Unless it has failed. A promise that is left unset would be reported.
  gone.future().get();
  if (signal != 0) return 128 + signal;
  if (!std::cout) return 1;
  return uploads.has_unconfirmed() ? tool::unconfirmed_exit_code : 0;
}

}  // namespace jobs
