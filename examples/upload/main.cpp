// activo-upload: the main thread starts the uploads, and turns keys and signals into calls.
#include <exception>
#include <fstream>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <string>

#include <activo/activo.hpp>
#include <activo/trace.hpp>

#include "command_line.hpp"
#include "console.hpp"
#include "signals.hpp"
#include "status.hpp"
#include "text.hpp"
#include "upload.hpp"

namespace upload {
namespace {

using namespace std::chrono_literals;

class Batch {
 public:
  Batch(const Options& options, const Destination& destination, const Signals& signals)
      : options_(options), destination_(destination), signals_(signals) {
    signals.stop().then([](int) { Console::wake(); });
    if (options.trace.empty()) return;
    trace_file_.open(options.trace);
    if (!trace_file_) throw_errno("write", options.trace);
    trace_.emplace(scheduler_);
  }

  // Returns the exit code.
  int run() {
    const auto interval = Status::is_terminal() ? 100ms : 1000ms;
    auto next_draw = activo::Clock::now() + interval;
    for (start_more(); !running_.empty() || has_more(); start_more()) {
      const bool space = console_.wait_until(next_draw) == Console::Event::space;
      if (space) paused_ = !paused_;
      steer(space);
      running_.remove_if([&](const Running& upload) { return report_if_ended(upload); });
      if (!space && activo::Clock::now() < next_draw) continue;
      if (!running_.empty()) draw();
      next_draw = activo::Clock::now() + interval;
    }
    status_.erase_bar().get();
    if (trace_) write_trace();
    if (unfinished_ == 0 && next_ == options_.files.size()) return failed_ ? 1 : 0;
    status_.note("stopped; run the same command again to resume").get();
    return 128 + signals_.received();
  }

 private:
  struct Running {
    std::string file;
    activo::Task<Receipt> task;
  };

  bool has_more() const { return next_ < options_.files.size() && signals_.received() == 0; }

  void start_more() {
    while (has_more() && !paused_ && running_.size() < options_.parallel) {
      const std::string& file = options_.files[next_++];
      try {
        running_.push_back({file, start(file)});
      } catch (const std::exception& error) {
        fail(file, error);
      }
    }
  }

  activo::Task<Receipt> start(const std::string& file) {
    const std::string key = destination_.key(file);
    const std::string name =
        destination_.names_collide() ? fs::path{file}.filename().string() : key;
    if (const auto first = names_.find(name); first != names_.end()) {
      throw std::runtime_error{"it has the same name as " + first->second};
    }
    auto upload = std::make_unique<Upload>(
        file, destination_, std::make_unique<FileJournal>(options_.state_dir, key), pace_,
        [status = status_, file](const std::string& text) { status.note(file + ": " + text); });
    names_[name] = file;
    activo::Task<Receipt> task = start_upload(scheduler_, std::move(upload), options_.retries);
    activo::when_any(task.future()).then([](std::size_t) { Console::wake(); });
    return task;
  }

  void steer(bool toggled) const {
    for (const Running& upload : running_) {
      if (signals_.received() != 0) {
        upload.task.cancel();
      } else if (toggled && paused_) {
        upload.task.suspend();
      } else if (toggled && !upload.task.future().ready()) {
        upload.task.resume();
      }
    }
  }

  bool report_if_ended(const Running& upload) {
    const activo::Future<Receipt> outcome = upload.task.future();
    if (!outcome.ready()) return false;
    try {
      status_.finished(upload.file, outcome.get()).get();
    } catch (const activo::Cancelled&) {
      ++unfinished_;
    } catch (const std::exception& error) {
      fail(upload.file, error);
    }
    return true;
  }

  void fail(const std::string& file, const std::exception& error) {
    failed_ = true;
    status_.error(file + ": " + error.what()).get();
  }

  void write_trace() {
    scheduler_.wait_idle();
    trace_->write(trace_file_);
    if (!trace_file_.flush())
      fail(options_.trace, std::runtime_error{"the trace cannot be written"});
  }

  void draw() {
    activo::Progress sum;
    for (const Running& upload : running_) {
      const activo::Progress progress = upload.task.progress();
      sum = {sum.done + progress.done, sum.total + progress.total};
    }
    const std::string label = running_.size() == 1
                                  ? fs::path{running_.front().file}.filename().string()
                                  : std::to_string(running_.size()) + " files";
    status_.draw(label, sum, paused_);
  }

  const Options& options_;
  const Destination& destination_;
  const Signals& signals_;
  Console console_;
  Pace pace_{options_.limit_rate, options_.chunk_size};  // For the worker.
  activo::Scheduler scheduler_;
  StatusProxy status_{activo::make_active<Status>(
      scheduler_, activo::ObjectOptions{}.name("status"), options_, pace_)};
  std::ofstream trace_file_;
  std::optional<activo::Trace> trace_;
  std::list<Running> running_;
  std::map<std::string, std::string> names_;  // The first file of each name, or each key.
  std::size_t next_ = 0;
  std::size_t unfinished_ = 0;
  bool paused_ = false;
  bool failed_ = false;
};

// Returns the exit code.
int abort_all(const Options& options, const Destination& destination) {
  const Pace idle{0, 1};
  Status status{options, idle};
  int exit_code = 0;
  for (const std::string& file : options.files) {
    const Notify note = [&](const std::string& text) { status.note(file + ": " + text); };
    try {
      FileJournal journal{options.state_dir, destination.key(file)};
      const std::optional<Checkpoint> checkpoint = journal.load([](const std::string&) {});
      destination.discard(file, checkpoint.value_or(Checkpoint{}));
      journal.clear();
      note(checkpoint ? "aborted" : "there is no unfinished upload");
    } catch (const std::exception& error) {
      status.error(file + ": " + error.what());
      exit_code = 1;
    }
  }
  return exit_code;
}

}  // namespace
}  // namespace upload

int main(int argc, char** argv) {
  try {
    const auto parsed = upload::parse_command_line(argc, argv);
    if (const int* const exit_code = std::get_if<int>(&parsed)) return *exit_code;
    const auto& options = std::get<upload::Options>(parsed);
    if (options.abort) return upload::abort_all(options, *upload::destination_of(options));
    const upload::Signals signals;
    return upload::Batch{options, *upload::destination_of(options), signals}.run();
  } catch (const std::exception& error) {
    std::cerr << "activo-upload: " << upload::printable(error.what()) << '\n';
    return 1;
  }
}
