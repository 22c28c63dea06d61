// The head of a message: everything but its body, as the bytes that the databases store. This is a
// stored format.
//
// A head is a sequence of fields. Each field is its length in decimal, a colon, and its bytes. The
// fields are the priority, the delay and the time to live, in decimal; then id, session, reply_to
// and correlation_id; then each property's key and value.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "activo/mq/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The head of a message that has only a body. This case is common, so it is recognised without
// being built or parsed.
inline constexpr std::string_view plain_head = "1:01:01:00:0:0:0:";

inline bool has_plain_head(const Message& m) noexcept {
  return static_cast<int>(m.priority) == 0 && m.delay.count() == 0 && m.time_to_live.count() == 0 &&
         m.id.empty() && m.session.empty() && m.reply_to.empty() && m.correlation_id.empty() &&
         m.properties.empty();
}

inline std::string encode_head(const Message& message) {
  if (has_plain_head(message)) return std::string{plain_head};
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

// Returns whether all of `digits` is a number.
template <class Number>
bool read_number(std::string_view digits, Number& number) {
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return error == std::errc{} && end == digits.data() + digits.size();
}

// Fills in all of `message` but its body. Returns false, with no change, if `head` is damaged.
inline bool decode_head(std::string_view head, Message& message) {
  if (head == plain_head && has_plain_head(message)) return true;
  bool whole = true;
  const auto take = [&] {
    const std::size_t colon = head.find(':');
    std::size_t size = 0;
    whole = whole && colon != std::string_view::npos && read_number(head.substr(0, colon), size) &&
            size < head.size() - colon;
    if (!whole) return std::string_view{};
    const std::string_view field = head.substr(colon + 1, size);
    head.remove_prefix(colon + 1 + size);
    return field;
  };
  int priority = 0;
  std::int64_t delay = 0;
  std::int64_t time_to_live = 0;
  if (!read_number(take(), priority) || !read_number(take(), delay) ||
      !read_number(take(), time_to_live)) {
    return false;
  }
  Message read;
  read.priority = Priority{priority};
  read.delay = std::chrono::milliseconds{delay};
  read.time_to_live = std::chrono::milliseconds{time_to_live};
  for (auto* text : {&read.id, &read.session, &read.reply_to, &read.correlation_id}) *text = take();
  while (whole && !head.empty()) {
    const std::string_view key = take();
    read.properties.emplace(key, take());
  }
  if (!whole) return false;
  read.body = std::move(message.body);
  message = std::move(read);
  return true;
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
