#include "batch.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "tree.hpp"
#include "tree_lists.hpp"

namespace tool {
namespace {

// A small file is copied to a folder in one step, and then only waits for the disk. The library
// syncs all the waiting files together, so many small files go at a time, whatever --parallel says.
constexpr std::uint64_t largest_small_file = std::uint64_t{512} * 1024;

// A file whose last answer is not awaited would be unconfirmed, so a stop waits this long for
// those.
constexpr std::chrono::seconds longest_wait_for_verdicts{5};
// A small file that is stopped in its POST would leave bytes on the server that nobody can find.
constexpr std::chrono::seconds longest_wait_for_small_files{1};

upload::Settings settings_for(const Options& options, const Plan& plan) {
  upload::Settings settings = options.settings;
  // A tree or a list may have lost all its other files since the run that was stopped.
  settings.remember_finished = plan.files.size() > 1 || options.recursive || options.list;
  return settings;
}

// With many small files, most of the time is the kernel's work, and a second worker can share that.
std::size_t workers_for(const Plan& plan, std::size_t most_small) {
  return most_small > 0 && plan.files.size() > 100 ? 2 : 1;
}

// Whether only the last byte is left, which costs a round trip and next to no bandwidth.
bool is_closing(activo::Progress progress) {
  return progress.total > 0 && progress.done + 1 >= progress.total;
}

}  // namespace

std::size_t make_room_for_small_files(const Options& options) {
  if (is_address(options.destination) || options.settings.limit_rate != 0) return 0;
  constexpr rlim_t most = 2048;
  // Open files for each upload: the source, the copy, and perhaps the lock of an old state.
  constexpr rlim_t each = 3;
  const rlim_t others = 32 + 4 * options.parallel;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, others + each * most));
  setrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t usable = std::min(limit.rlim_cur, others + each * most);
  // Opening the highest descriptor makes the kernel grow its table of open files at once.
  close(fcntl(STDERR_FILENO, F_DUPFD, static_cast<int>(usable - 1)));
  return (std::max(usable, others) - others) / each;
}

Batch::Batch(const Options& options, Plan& plan, std::size_t most_small, const Signals& signals)
    : options_(options),
      plan_(plan),
      most_small_(most_small),
      signals_(signals),
      scheduler_(workers_for(plan, most_small)),
      uploader_(scheduler_, settings_for(options, plan)) {
  signals.stop().then([](int) { Console::wake(); });
  if (options.trace.empty()) return;
  trace_file_.open(options.trace);
  if (!trace_file_) throw errno_error("write", options.trace);
  trace_.emplace(scheduler_);
}

int Batch::run() {
  if (!is_server_) make_folders(plan_, options_.destination);
  report_plan();
  TreeLists lists{options_, plan_};
  const auto note = [this](const std::string& text) { status_.note(text); };
  lists.discard_deleted(uploader_, note, note);
  lists.save(note);
  for (const Plan::File& file : plan_.files) bytes_.total += file.size;
  send_all();
  send_crowded_out();
  const bool is_stopped = cancelled_ || (next_ < plan_.files.size() && !is_server_down_);
  if (is_server_down_ && next_ < plan_.files.size()) {
    fail("the server is not available; files that were not tried: " +
         std::to_string(plan_.files.size() - next_));
  }
  if (!is_server_ && !is_stopped) finish_folders(plan_, options_.destination);
  report_plan();
  if (were_there_ > 0)
    status_.note("files that were there already: " + std::to_string(were_there_));
  status_.erase_bar().get();
  if (trace_) write_trace();
  if (is_stopped) {
    status_.note("stopped; run the same command again to resume").get();
    return 128 + signals_.received();
  }
  // After a failure, the next run can see in a folder which files have arrived. It cannot ask a
  // server that without the state, so the state is then kept.
  if (!failed_ || !is_server_) uploader_.forget_finished();
  if (!has_unfinished_ && !(failed_ && is_server_)) lists.remove();
  if (failed_) return 1;
  return has_unconfirmed_ ? unconfirmed_exit_code : 0;
}

// The largest of the files that ran out of room has given its room back, so the others may fit now.
// They go to the end of the plan, smallest first.
void Batch::send_crowded_out() {
  if (crowded_out_.empty()) return;
  std::stable_sort(crowded_out_.begin(), crowded_out_.end(),
                   [](const auto& a, const auto& b) { return a.first.size < b.first.size; });
  fail(crowded_out_.back().second);
  bytes_.total -= crowded_out_.back().first.size;
  crowded_out_.pop_back();
  for (auto& crowded : crowded_out_) plan_.files.push_back(std::move(crowded.first));
  is_second_round_ = true;
  send_all();
}

void Batch::send_all() {
  const std::chrono::milliseconds interval{Status::is_terminal() ? 100 : 1000};
  auto next_draw = activo::Clock::now() + interval;
  for (start_more(); !running_.empty() || has_more(); start_more()) {
    const bool space = console_.wait_until(next_draw) == Console::Event::space;
    if (space) paused_ = !paused_;
    if (signals_.received() != 0) {
      cancel_running();
    } else if (space) {
      pause_or_resume();
    }
    report_ended();
    if (!space && activo::Clock::now() < next_draw) continue;
    draw();
    next_draw = activo::Clock::now() + interval;
  }
}

bool Batch::has_free_place() const {
  const std::size_t count = running_.size() - small_;
  if (count < options_.parallel) return true;
  if (count >= options_.parallel + options_.closing) return false;
  const auto is_sending = [](const Running& running) {
    return !is_closing(running.task.progress());
  };
  const auto sending = std::count_if(running_.begin(), running_.end(), is_sending);
  return static_cast<std::size_t>(sending) < options_.parallel;
}

void Batch::start_more() {
  while (has_more() && !paused_ && has_free_place()) {
    const Plan::File& file = plan_.files[next_];
    const bool is_small = most_small_ > 0 && file.size <= largest_small_file;
    if (is_small && small_ == most_small_) return;
    upload::Options options = options_for(file, options_);
    options.on_note = [status = status_, &file](const std::string& text) {
      status.note(file.path() + ": " + text);
    };
    const auto task = uploader_.start(file.path(), options_.destination, std::move(options));
    activo::when_any(task.future()).then([](std::size_t) { Console::wake(); });
    if (options_.closing > 0) {
      task.on_progress([](activo::Progress progress) {
        if (is_closing(progress)) Console::wake();
      });
    }
    running_.push_back({next_, file, task, is_small});
    small_ += is_small ? 1 : 0;
    ++next_;
  }
}

void Batch::cancel_running() {
  const auto now = activo::Clock::now();
  if (!stopped_at_) stopped_at_ = now;
  const auto waited = now - *stopped_at_;
  const auto may_end = [&](const Running& running) {
    if (is_closing(running.task.progress())) return waited < longest_wait_for_verdicts;
    return running.file.size <= largest_small_file && waited < longest_wait_for_small_files;
  };
  for (const Running& running : running_) {
    if (!is_server_ || paused_ || !may_end(running)) running.task.cancel();
  }
}

void Batch::pause_or_resume() const {
  for (const Running& running : running_) {
    if (paused_) {
      running.task.suspend();
    } else if (!running.task.future().ready()) {
      running.task.resume();
    }
  }
}

void Batch::report_ended() {
  for (auto running = running_.begin(); running != running_.end();) {
    const activo::Future<upload::Receipt> outcome = running->task.future();
    if (!outcome.ready()) {
      if (running->is_small) break;  // They end in order, and there may be thousands.
      ++running;
      continue;
    }
    const Plan::File& file = running->file;
    try {
      const upload::Receipt& receipt = outcome.get();
      arrivals_.try_emplace(running->index, file.path(), receipt);
      bytes_.done += file.size;
      if (!receipt.confirmed) {
        has_unconfirmed_ = true;
        status_.error(file.path() + ": " + unconfirmed_error);
      }
      if (receipt.was_there && file.folder) ++were_there_;
      if (receipt.was_there && !file.folder) status_.note(file.path() + ": " + was_there_note);
    } catch (const activo::Cancelled&) {
      cancelled_ = true;
    } catch (const std::exception& error) {
      report_failure(file, error);
    }
    small_ -= running->is_small ? 1 : 0;
    running = running_.erase(running);
  }
  print_arrivals();
}

// In the order of the plan, since nothing else tells which of a server's addresses is which file's.
void Batch::print_arrivals() {
  const auto end = arrivals_.lower_bound(running_.empty() ? next_ : running_.front().index);
  std::vector<Status::Arrival> due;
  for (auto arrival = arrivals_.begin(); arrival != end; arrival = arrivals_.erase(arrival))
    due.push_back(std::move(arrival->second));
  if (!due.empty() && !status_.finished(std::move(due)).get()) failed_ = true;
}

void Batch::report_failure(const Plan::File& file, const std::exception& error) {
  using Cause = upload::Failure::Cause;
  const std::string text = file.path() + ": " + with_advice(error) +
                           (has_cause(error, Cause::stuck) ? " (--abort discards it)" : "");
  const bool lacks_room = has_cause(error, Cause::no_room) && !is_server_;
  if (lacks_room && !is_second_round_) {
    crowded_out_.emplace_back(file, text);
    return;
  }
  if (!lacks_room) has_unfinished_ = true;
  if (dynamic_cast<const upload::Unreachable*>(&error)) is_server_down_ = true;
  bytes_.total -= file.size;
  fail(text);
}

void Batch::report_plan() {
  for (const std::string& note : std::exchange(plan_.notes, {})) status_.note(note).get();
  for (const std::string& error : std::exchange(plan_.errors, {})) fail(error);
}

void Batch::fail(const std::string& text) {
  failed_ = true;
  status_.error(text).get();
}

void Batch::draw() {
  const std::size_t ended = next_ - running_.size();
  if (ended == plan_.files.size()) return;
  const Plan::File& file = running_.empty() ? plan_.files[next_] : running_.front().file;
  Status::Picture picture{
      leaf_of(file.leaf), {ended + 1, plan_.files.size()}, bytes_, uploader_.bytes_sent(), paused_};
  for (const Running& running : running_)
    picture.bytes.done += std::min(running.task.progress().done, running.file.size);
  status_.draw(std::move(picture));
}

void Batch::write_trace() {
  scheduler_.wait_idle();
  trace_->write(trace_file_);
  if (!trace_file_.flush()) fail(options_.trace + ": the trace cannot be written");
}

}  // namespace tool
