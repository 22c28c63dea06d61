// activo-jobs add: turns files and trees into jobs.
#pragma once

#include <activo/mq/queue.hpp>

#include "options.hpp"
#include "queue_files.hpp"

namespace jobs {

// Returns the exit code.
int add(const activo::mq::Queue& queue, const QueueFiles& own, const tool::Options& options);

}  // namespace jobs
