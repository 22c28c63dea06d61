// All of a message but its body, as the bytes that the databases store. This is a stored format.
//
// It is a row of fields, each its length in decimal, a colon and its bytes: priority, delay and
// time to live in decimal, then id, session, reply_to, correlation_id, and each property's key and
// value.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "activo/mq/message.hpp"

namespace activo::mq::detail {

inline std::string encode_head(const Message& message) {
  std::string head;
  const auto put = [&](const std::string& field) {
    head.append(std::to_string(field.size())).append(1, ':').append(field);
  };
  put(std::to_string(static_cast<int>(message.priority)));
  put(std::to_string(message.delay.count()));
  put(std::to_string(message.time_to_live.count()));
  for (const auto* text :
       {&message.id, &message.session, &message.reply_to, &message.correlation_id}) {
    put(*text);
  }
  for (const auto& [key, value] : message.properties) {
    put(key);
    put(value);
  }
  return head;
}

[[noreturn]] inline void throw_damaged() {
  throw BrokerError{"activo::mq: a stored message is damaged"};
}

template <class Number>
Number number_in(std::string_view digits) {
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{} || end != digits.data() + digits.size()) throw_damaged();
  return number;
}

inline Message decode_message(std::string_view head, std::string body) {
  const auto take = [&] {
    const std::size_t colon = head.find(':');
    if (colon == std::string_view::npos) throw_damaged();
    const auto size = number_in<std::size_t>(head.substr(0, colon));
    const std::string_view field = head.substr(colon + 1, size);
    if (field.size() != size) throw_damaged();
    head.remove_prefix(colon + 1 + size);
    return field;
  };
  Message message{std::move(body)};
  message.priority = Priority{number_in<int>(take())};
  message.delay = std::chrono::milliseconds{number_in<std::int64_t>(take())};
  message.time_to_live = std::chrono::milliseconds{number_in<std::int64_t>(take())};
  for (auto* text : {&message.id, &message.session, &message.reply_to, &message.correlation_id}) {
    *text = take();
  }
  while (!head.empty()) {
    const std::string_view key = take();
    message.properties.emplace(key, take());
  }
  return message;
}

}  // namespace activo::mq::detail
