// Under Microsoft's ABI, a pointer to a member of a class with two bases ends in padding. Calls
// with that guard must count as one lane of a capacity, whatever the padding holds.
#include <cstring>

#include <activo/detail/features/guard_key.hpp>

namespace {

struct First {
  int first = 0;
};
struct Second {
  int second = 0;
};
struct Both : First, Second {
  bool is_open() const { return first > 0; }
  bool is_shut() const { return second > 0; }
};

using Guard = bool (Both::*)() const;

activo::detail::GuardKey key_of(Guard guard, [[maybe_unused]] int padding) {
#ifdef _WIN64
  static_assert(sizeof guard == 16);
  std::memcpy(reinterpret_cast<char*>(&guard) + 12, &padding, sizeof padding);
#endif
  return activo::detail::GuardKey::of(guard, 0);
}

}  // namespace

int main() {
  const bool is_same = key_of(&Both::is_open, 1) == key_of(&Both::is_open, 2);
  const bool is_mixed_up = key_of(&Both::is_open, 1) == key_of(&Both::is_shut, 1);
  return is_same && !is_mixed_up ? 0 : 1;
}
