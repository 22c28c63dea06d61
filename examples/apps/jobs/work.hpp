// activo-jobs work: takes uploads from the queue until it is told to stop.
#pragma once

#include <cstddef>
#include <set>
#include <string>

#include <activo/mq/queue.hpp>

#include "options.hpp"
#include "queue_files.hpp"
#include "signals.hpp"

namespace jobs {

namespace upload = activo::upload;

struct WorkOptions {
  tool::Options sending;
  std::set<std::string> header_origins;  // The servers that get the headers of `sending`.
  std::size_t min_workers = 1;
  std::size_t max_workers = 4;
  bool until_empty = false;
  double patience = 3600;  // This and longest_delay are in seconds.
  double longest_delay = 60;
};

// Returns the exit code. Throws QueueGone if the queue is removed, since no more jobs can come.
int work(const activo::mq::Queue& queue, const QueueFiles& own, const WorkOptions& options,
         const tool::Signals& signals);

}  // namespace jobs
