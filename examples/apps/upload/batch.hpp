// One run of activo-upload. The main thread starts the uploads, and turns key presses and signals
// into calls on their tasks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <activo/trace.hpp>

#include "console.hpp"
#include "plan.hpp"
#include "signals.hpp"
#include "status.hpp"

namespace tool {

// Returns how many small files may be on their way at once, and raises the limit of open files to
// fit. Call it before any thread starts: once there are threads, the kernel pauses the process to
// grow its table of open files.
std::size_t make_room_for_small_files(const Options& options);

class Batch {
 public:
  Batch(const Options& options, Plan& plan, std::size_t most_small, const Signals& signals);

  // Returns the exit code.
  int run();

 private:
  struct Running {
    std::size_t index;  // In the plan.
    const Plan::File& file;
    activo::Task<upload::Receipt> task;
    bool is_small;
  };

  bool has_more() const {
    return next_ < plan_.files.size() && signals_.received() == 0 && !is_server_down_;
  }
  void send_all();
  void send_crowded_out();
  bool has_free_place() const;
  void start_more();
  void cancel_running();
  void pause_or_resume() const;
  void report_ended();
  void print_arrivals();
  void report_failure(const Plan::File& file, const std::exception& error);
  void report_plan();
  void fail(const std::string& text);
  void draw();
  void write_trace();

  const Options& options_;
  Plan& plan_;
  const std::size_t most_small_;
  const Signals& signals_;
  const bool is_server_ = is_address(options_.destination);
  Console console_;
  activo::Scheduler scheduler_;
  upload::Uploader uploader_;
  StatusProxy status_{
      activo::make_active<Status>(scheduler_, activo::ObjectOptions{}.name("status"), options_)};
  std::ofstream trace_file_;
  std::optional<activo::Trace> trace_;

  std::list<Running> running_;  // In the order of the plan.
  std::size_t small_ = 0;       // How many of them are small.
  std::size_t next_ = 0;        // The index in the plan of the next file to start.
  std::map<std::size_t, Status::Arrival> arrivals_;  // Those not yet printed, by index.
  // `done` counts the files that have arrived, and `total` all the files that have not failed.
  activo::Progress bytes_;
  std::size_t were_there_ = 0;  // How many files of trees were at the destination already.
  // The files that have run out of room, each with its error.
  std::vector<std::pair<Plan::File, std::string>> crowded_out_;
  std::optional<activo::Clock::time_point> stopped_at_;  // When a signal was first seen.
  bool is_second_round_ = false;
  bool is_server_down_ = false;
  bool has_unfinished_ = false;  // A file that failed may have left a partial file or a state.
  bool has_unconfirmed_ = false;
  bool paused_ = false;
  bool failed_ = false;
  bool cancelled_ = false;
};

}  // namespace tool
