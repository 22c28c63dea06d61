// What is printed when a sender that should wait for room cannot.
#include <algorithm>

#include "support/stderr.hpp"
#include "support/support.hpp"

namespace {

struct Refusals {
  static ObjectOptions small(const char* name, Overflow overflow = Overflow::block) {
    return ObjectOptions{}.name(name).capacity(16, overflow);
  }

  // Has the one worker call `send` 1,000 times.
  template <class Send>
  std::string printed_by(Send send) {
    return stderr_of([&] {
      make_active<Log>(scheduler).post([&](Log&) {
        for (int i = 0; i < 1000; ++i) send(i);
      });
      scheduler.wait_idle();
    });
  }

  static long lines_in(const std::string& text) {
    return std::count(text.begin(), text.end(), '\n');
  }

  Scheduler scheduler;
  Proxy<Log> sink = make_active<Log>(scheduler, small("sink"));
};

}  // namespace

TEST_CASE_METHOD(Refusals, "posts that could never get room print one line for their object") {
  const std::string printed = printed_by([&](int i) { sink.post(&Log::add, i); });
  CHECK(lines_in(printed) == 1);
  CHECK(contains(printed, "'sink'"));
  CHECK(sink.call(&Log::all).get().size() == 16);
}

TEST_CASE_METHOD(Refusals, "so do calls, and those to a pool") {
  const auto pool = make_pool<Log>(scheduler, 2, small("pool"));
  const std::string printed = printed_by([&](int i) {
    sink.call(&Log::add, i);
    pool.post(&Log::add, i);
  });
  CHECK(lines_in(printed) == 2);
  CHECK((contains(printed, "'sink'") && contains(printed, "'pool'")));
}

TEST_CASE_METHOD(Refusals,
                 "nothing is printed with an error handler, or if rejecting was asked for") {
  const auto strict = make_active<Log>(scheduler, small("strict", Overflow::reject));
  CHECK(printed_by([&](int i) { strict.post(&Log::add, i); }).empty());
  const Errors errors{scheduler};
  CHECK(printed_by([&](int i) { sink.post(&Log::add, i); }).empty());
  CHECK(errors.texts().empty());
}
