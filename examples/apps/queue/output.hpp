// What activo-queue prints. Every field of a message is bytes, so none is ever printed raw.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <activo/mq/message.hpp>

namespace queue_tool {

namespace mq = activo::mq;

enum class Form { table, json, prometheus };

inline const std::map<std::string, mq::State> states{{"ready", mq::State::ready},
                                                     {"scheduled", mq::State::scheduled},
                                                     {"locked", mq::State::locked},
                                                     {"dead", mq::State::dead},
                                                     {"completed", mq::State::completed}};

struct Status {
  mq::Counts counts;
  bool is_paused = false;
  mq::QueueOptions options;
};

const std::string& name_of(mq::State state);
std::map<mq::State, std::size_t> by_state(const mq::Counts& counts);

void print_statuses(const std::map<std::string, Status>& queues, Form form);
void print_entries(const std::vector<mq::Entry>& entries, Form form);
void print_schedules(const std::vector<mq::Schedule>& schedules, Form form);
void print_options(const mq::QueueOptions& options);

}  // namespace queue_tool
