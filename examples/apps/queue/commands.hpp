// What the commands of activo-queue do. Each throws if it fails.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <activo/mq/broker.hpp>

#include "output.hpp"

namespace queue_tool {

// All that a command line can say. Each command reads its own part.
struct Request {
  std::string queue;
  std::vector<std::string> queues;
  Form form = Form::table;
  mq::Message message;
  std::optional<std::string> body;
  std::optional<std::string> file;
  std::optional<mq::State> state;
  std::optional<std::string> id;
  std::optional<std::string> error;
  std::optional<std::string> cancelled;  // The name of a schedule.
  std::size_t max = 20;
  std::int64_t after = 0;
  std::vector<std::int64_t> numbers;
  std::vector<std::function<void(mq::QueueOptions&)>> changes;
  bool all = false;
  bool yes = false;
  bool create = false;
  bool shared = false;

  mq::QueueOptions changed(mq::QueueOptions options) const {
    for (const auto& change : changes) change(options);
    return options;
  }

  bool picks(const mq::Entry& entry) const {
    if (id) return entry.message.id == *id;
    return !error || entry.last_error.find(*error) != std::string::npos ||
           entry.reason.find(*error) != std::string::npos;
  }
};

void list(mq::Broker& broker, const Request& request);
void stats(mq::Broker& broker, const Request& request);
void send(mq::Broker& broker, const Request& request);
void peek(mq::Broker& broker, const Request& request);
void remove(mq::Broker& broker, const Request& request);
void requeue(mq::Broker& broker, const Request& request);
void release(mq::Broker& broker, const Request& request);
void pause(mq::Broker& broker, const Request& request);
void resume(mq::Broker& broker, const Request& request);
void schedules(mq::Broker& broker, const Request& request);
void purge(mq::Broker& broker, const Request& request);
void set(mq::Broker& broker, const Request& request);
void delete_queue(mq::Broker& broker, const Request& request);

}  // namespace queue_tool
