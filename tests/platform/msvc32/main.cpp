// Compiles and runs the branches that 32-bit MSVC takes. That compiler itself is not at hand.
#include <pthread.h>
#include <sched.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <thread>

#define _MSC_VER 1930
#define __declspec(attribute) __attribute__((attribute))
#include <activo/detail/base/platform.hpp>

int main() {
  activo::detail::pause_processor();
  for (unsigned bit = 0; bit < 64; ++bit) {
    if (activo::detail::lowest_bit(~std::uint64_t{0} << bit) != bit) return 1;
  }
}
