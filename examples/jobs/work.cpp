#include "work.hpp"

#include <chrono>
#include <iostream>
#include <memory>
#include <mutex>

#include <activo/mq/processor.hpp>

#include "job.hpp"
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
  upload::Pace pace{options.transfer.limit_rate, options.transfer.chunk_size};
  activo::Scheduler uploads;

  const auto start = [&](mq::Delivery& delivery) {
    const Job job = Job::from(delivery.message());
    own.check(job);
    upload::Options transfer = options.transfer;
    transfer.destination = job.destination;
    transfer.overwrite = job.overwrite;
    auto destination = upload::destination_of(transfer);
    const upload::Destination& where = *destination;
    auto servant = std::make_unique<upload::Upload>(
        job.file, where, std::make_unique<MessageJournal>(delivery, std::move(destination)), pace,
        [file = job.file](const std::string& text) { complain(file + ": " + text); });
    auto task = upload::start_upload(uploads, std::move(servant), transfer.retries);
    task.future().then(announce).recover(
        [](const std::exception_ptr&) {});  // The processor reports it.
    return task;
  };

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
  uploads.shutdown(activo::Shutdown::cancel);
  processor.stop();
  if (gone.future().ready()) gone.future().get();
  if (signal != 0) return 128 + signal;
  return std::cout ? 0 : 1;
}

}  // namespace jobs
