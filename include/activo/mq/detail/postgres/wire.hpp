// Values in PostgreSQL's binary form, so that no user's text is ever part of the SQL.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <libpq-fe.h>

#include "activo/mq/detail/client/limits.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {
namespace wire {

inline void put(std::string& out, std::uint64_t number, unsigned bytes) {
  std::array<char, 8> big_endian{};
  for (unsigned i = 0; i < 8; ++i) big_endian[7 - i] = static_cast<char>(number >> (8 * i));
  out.append(big_endian.data() + 8 - bytes, bytes);
}

inline std::string of(bool truth) { return {truth ? '\1' : '\0'}; }
inline std::string of(std::int64_t number) {
  std::string out;
  put(out, static_cast<std::uint64_t>(number), 8);
  return out;
}

// An int8[] or a bytea[] of `field(item)` for each item.
template <class Items, class Field>
std::string array(const Items& items, Field field) {
  constexpr bool numbers = std::is_integral_v<decltype(field(*items.begin()))>;
  constexpr std::uint64_t element_type = numbers ? 20 : 17;
  std::string out;
  // Dimensions, whether there are nulls, the type, the length and the first index.
  for (const std::uint64_t word :
       std::array<std::uint64_t, 5>{1, 0, element_type, items.size(), 1}) {
    put(out, word, 4);
  }
  for (const auto& item : items) {
    if constexpr (numbers) {
      put(out, 8, 4);
      put(out, static_cast<std::uint64_t>(field(item)), 8);
    } else {
      const std::string& bytes = field(item);
      put(out, bytes.size(), 4);
      out += bytes;
    }
  }
  return out;
}

template <class Numbers>
std::string array(const Numbers& numbers) {
  return array(numbers, [](std::int64_t number) { return number; });
}

// A statement's values in the form that libpq takes. The strings must outlive this object.
struct Parameters {
  explicit Parameters(const std::vector<std::string>& values) : formats(values.size(), 1) {
    constexpr std::size_t largest_call = std::size_t{1000} * 1000 * 1000;
    std::size_t total = 0;
    for (const std::string& value : values) {
      check_size("the batch", total += value.size(), largest_call);
      starts.push_back(value.data());
      sizes.push_back(static_cast<int>(value.size()));
    }
  }

  int count() const noexcept { return static_cast<int>(starts.size()); }

  std::vector<const char*> starts;
  std::vector<int> sizes;
  std::vector<int> formats;
};

}  // namespace wire

class Rows {
 public:
  explicit Rows(PGresult* result = nullptr) noexcept : result_(result, PQclear) {}

  PGresult* get() const noexcept { return result_.get(); }
  int size() const noexcept { return PQntuples(get()); }

  // An SQL null reads as an empty string, or as zero.
  std::string_view bytes(int row, int column) const noexcept {
    return {PQgetvalue(get(), row, column),
            static_cast<std::size_t>(PQgetlength(get(), row, column))};
  }
  std::string text(int row, int column) const { return std::string{bytes(row, column)}; }
  std::int64_t number(int row, int column) const noexcept {
    std::uint64_t value = 0;
    for (const char byte : bytes(row, column))
      value = value << 8U | static_cast<unsigned char>(byte);
    return static_cast<std::int64_t>(value);
  }

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> result_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
