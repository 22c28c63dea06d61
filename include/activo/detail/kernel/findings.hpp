// What a shutdown has found out about the work that it waits for: see inquiry.hpp. The
// locks of the queues that the shutdown concerns guard it.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "activo/detail/future/watch.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// After this long, a shutdown says on stderr what keeps it going.
inline constexpr std::chrono::seconds long_shutdown{10};

struct Findings {
  enum class Answer {
    unknown,
    goes_on,  // Some of the work will make progress, or is to be waited for all the same.
    stuck,    // No work will go on until the shutdown gives something up.
    cycle,    // The same, and it waits for a time limit, or a call that another shutdown gives up.
  };

  // The answer that still holds after `turns` turns. Work that goes on does so whatever else runs.
  Answer answer_after(std::uint64_t turns) const noexcept {
    return answer == Answer::goes_on || turns == turns_before ? answer : Answer::unknown;
  }

  void start_asking() noexcept {
    is_asking = true;
    is_doubted = is_in_cycle = false;
  }

  // Something has changed, so the answer no longer holds, nor does one that is being worked out.
  void doubt() noexcept {
    answer = Answer::unknown;
    is_doubted = true;
  }

  // Another shutdown has found this one in a cycle. Only `goes_on` is outdated by that: if any
  // answer were, two shutdowns could take turns at outdating each other's for ever.
  void note_cycle() noexcept {
    if (answer == Answer::goes_on) answer = Answer::unknown;
    is_in_cycle = true;
  }

  void finish_asking(Answer found, std::uint64_t turns) noexcept {
    const bool holds = !is_doubted && !(is_in_cycle && found == Answer::goes_on);
    answer = holds ? found : Answer::unknown;
    turns_before = turns;
    is_asking = false;
  }

  Answer answer = Answer::unknown;
  std::uint64_t turns_before = 0;
  bool is_asking = false;  // An inquiry is due or under way.
  bool is_doubted = false;
  bool is_in_cycle = false;
  std::unique_ptr<Watch> watch;  // It has doubt() called.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
