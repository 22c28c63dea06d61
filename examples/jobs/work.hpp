// activo-jobs work: takes uploads from the queue until it is told to stop.
#pragma once

#include <cstddef>

#include <activo/mq/queue.hpp>

#include "options.hpp"
#include "queue_files.hpp"
#include "signals.hpp"

namespace jobs {

namespace upload = activo::upload;

struct WorkOptions {
  tool::Options sending;
  std::size_t min_workers = 1;
  std::size_t max_workers = 4;
  bool until_empty = false;
  double patience = 3600;  // In seconds, as is the next.
  double longest_delay = 60;
};

// Returns the exit code. Throws QueueGone, as no job could ever come.
int work(const activo::mq::Queue& queue, const QueueFiles& own, const WorkOptions& options,
         const tool::Signals& signals);

}  // namespace jobs
