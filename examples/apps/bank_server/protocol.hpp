// A request is one line: "balance NAME", or "transfer FROM TO AMOUNT". The answer is one line too:
// "ok BALANCE", "error REASON", or "timeout", after which a transfer happens whole or not at all.
#pragma once

#include <cstddef>
#include <sstream>
#include <stdexcept>
#include <string>

namespace bank {

inline constexpr std::size_t longest_line = 256;  // A client that sends more is disconnected.

struct Request {
  std::string from;
  std::string to;  // Empty for a balance.
  long amount = 0;
};

inline Request parse(const std::string& line) {
  std::istringstream words{line};
  std::string verb;
  Request request;
  words >> verb >> request.from;
  if (verb == "transfer") words >> request.to >> request.amount;
  const bool is_known = words && (verb == "balance" || request.amount > 0);
  if (std::string more; !is_known || words >> more)
    throw std::invalid_argument{"say balance NAME, or transfer FROM TO AMOUNT"};
  return request;
}

}  // namespace bank
