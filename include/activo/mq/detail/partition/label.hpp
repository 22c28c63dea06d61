// How a partition records the list of brokers that it belongs to. This is a stored format.
//
// A partition's label is "activo partition I of N IDENTITY", a line break, and the user's label.
// IDENTITY is random. Once all partitions have been reached, each also gets an empty queue
// "NAME#partitions". That queue's label, called the seal, is a hash of all the partitions' labels.
// So a list that is longer, shorter or in another order, or that includes another list's partition
// or an empty server, disagrees with something stored.
//
// Once the user's label has been changed, the hash can no longer be worked out. The first line then
// ends with " sealed SEAL", and every partition must have that seal already.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "activo/mq/detail/client/limits.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr std::size_t most_partitions = 64;

// This decides where stored messages are, so it must never change: 64-bit FNV-1a, with its high
// half folded into the low one.
inline std::uint64_t stable_hash(std::string_view bytes) noexcept {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return hash ^ hash >> 32U;
}

inline constexpr std::string_view sealed_word = " sealed ";

// The start of the label of partition `index` of `count`.
inline std::string place_label(std::size_t index, std::size_t count) {
  return std::string{partition_label} + std::to_string(index + 1) + " of " + std::to_string(count) +
         ' ';
}

inline std::string first_line(const std::string& label) {
  return label.substr(0, label.find('\n'));
}
inline std::string users_part(const std::string& label) {
  return label.substr(label.find('\n') + 1);
}

// The seal that is written in the label. Empty unless the user's label has been changed.
inline std::string seal_in(const std::string& label) {
  const std::string line = first_line(label);
  const std::size_t word = line.find(sealed_word);
  return word == std::string::npos ? "" : line.substr(word + sealed_word.size());
}

inline std::string relabelled(const std::string& label, const std::string& users,
                              const std::string& seal) {
  if (users_part(label) == users) return label;
  const std::string line = first_line(label);
  return line.substr(0, line.find(sealed_word)).append(sealed_word) + seal + '\n' + users;
}

[[noreturn]] inline void throw_other_list(const std::string& queue, std::size_t index) {
  throw std::invalid_argument{"activo::mq::PartitionedBroker: the queue '" + queue +
                              "' was created with another list of partitions, as broker " +
                              std::to_string(index + 1) + " of this list shows"};
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
