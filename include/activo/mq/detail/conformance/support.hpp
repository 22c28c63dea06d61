// What the conformance checks share.
#pragma once

#include <chrono>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "activo/mq/broker.hpp"

#define ACTIVO_DETAIL_EXPECT(...)                                                              \
  ::activo::mq::detail::checks::expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, \
                                       __LINE__)

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

using namespace std::chrono_literals;

// The longest wait for something that must happen. A check that passes never waits this long.
inline constexpr std::chrono::seconds patience{30};

inline void expect(bool holds, const char* text, const char* file, int line) {
  if (!holds) throw Error{std::string{file} + ':' + std::to_string(line) + ": expected " + text};
}

template <class Exception, class Work>
bool throws(Work work) {
  try {
    work();
    return false;
  } catch (const Exception&) {
    return true;
  }
}

template <class Condition>
bool eventually(Condition holds) {
  for (const auto limit = Clock::now() + patience; !holds(); std::this_thread::sleep_for(2ms)) {
    if (Clock::now() > limit) return false;
  }
  return true;
}

inline Queue fresh_queue(Broker& broker, const QueueOptions& options) {
  return broker.open("conformance-" + std::to_string(random_number()), options);
}

inline Queue fresh_queue(Broker& broker, Millis lock = 60s, int max_deliveries = 10) {
  return fresh_queue(broker, QueueOptions{lock, max_deliveries});
}

inline Delivery next(const Queue& queue) {
  std::optional<Delivery> delivery = queue.receive(patience);
  ACTIVO_DETAIL_EXPECT(delivery);
  return std::move(*delivery);
}

inline Message in_session(std::string session, std::string body) {
  Message message{std::move(body)};
  message.session = std::move(session);
  return message;
}

inline std::vector<Message> numbered(int count) {
  std::vector<Message> messages(static_cast<std::size_t>(count));
  for (Message& message : messages) message.body = std::to_string(&message - messages.data());
  return messages;
}

// Completes every ready message, and returns their bodies joined together.
inline std::string drain(const Queue& queue) {
  std::string bodies;
  while (std::optional<Delivery> delivery = queue.receive(0s)) {
    bodies += delivery->message().body;
    delivery->complete();
  }
  return bodies;
}

// The queue's counts, in the form "ready/locked/scheduled/dead".
inline std::string tally(const Queue& queue) {
  const Counts c = queue.counts();
  return std::to_string(c.ready) + '/' + std::to_string(c.locked) + '/' +
         std::to_string(c.scheduled) + '/' + std::to_string(c.dead);
}

inline bool reaches(const Queue& queue, const std::string& counts) {
  return eventually([&] { return tally(queue) == counts; });
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
