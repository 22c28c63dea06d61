#include "relay.hpp"

#include <chrono>

#include <activo/mq/memory_broker.hpp>

std::string relay(const std::string& text) {
  activo::mq::MemoryBroker broker;
  const auto queue = broker.open("texts");
  queue.send(activo::mq::Message{text});
  const auto delivery = queue.receive(std::chrono::seconds{1});
  return delivery ? delivery->message().body : "";
}
