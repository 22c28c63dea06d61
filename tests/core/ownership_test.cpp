// Long chains in which each part owns the next. Destroying them recursively would overflow the
// stack.
#include <algorithm>
#include <any>

#include "support/support.hpp"

namespace {

struct Owner : Counted {
  explicit Owner(std::any owned = {}) : next(std::move(owned)) {}
  ~Owner() {
    deepest = std::max(deepest, ++depth);
    next.reset();
    --depth;
  }

  std::any next;
  // Destructors that run inside each other. One thread at a time runs them.
  static inline int depth = 0;
  static inline int deepest = 0;
};

struct OwningServant : Servant<void>, Owner {
  using Owner::Owner;
  Step<void> invoke(StepContext& /*step*/) override { return done(); }
};

// `link(next)` returns a handle that owns `next`.
template <class Link>
void check_chain(int length, Link link) {
  const long before = Counted::living;
  const bool after_shutdown = GENERATE(true, false);
  Scheduler scheduler;
  std::any first;
  for (int i = 0; i < length; ++i) first = link(scheduler, std::move(first));
  scheduler.wait_idle();
  REQUIRE(Counted::living == before + length);
  if (after_shutdown) scheduler.shutdown();
  Owner::deepest = 0;
  first.reset();
  scheduler.wait_idle();
  CHECK(Owner::deepest <= 65);
  CHECK(Counted::living == before);
}

}  // namespace

TEST_CASE("a chain of objects is destroyed with bounded stack") {
  check_chain(300'000, [](Scheduler& scheduler, std::any next) -> std::any {
    return make_active<Owner>(scheduler, std::move(next));
  });
}

TEST_CASE("a chain of futures' values is destroyed with bounded stack") {
  check_chain(1000, [](Scheduler&, std::any next) -> std::any {
    return ready_future(std::make_unique<Owner>(std::move(next)));
  });
}

TEST_CASE("a chain of futures' errors is destroyed with bounded stack") {
  check_chain(1000, [](Scheduler&, std::any next) -> std::any {
    const Promise<void> promise;
    promise.set_error(std::make_exception_ptr(std::make_shared<Owner>(std::move(next))));
    return promise.future();
  });
}

TEST_CASE("a chain of tasks is destroyed with bounded stack") {
  check_chain(1000, [](Scheduler& scheduler, std::any next) -> std::any {
    return start(scheduler, std::make_unique<OwningServant>(std::move(next)));
  });
}

TEST_CASE("after shutdown, a short chain is destroyed inside its first owner's destructor") {
  struct Parent {
    ~Parent() {
      child = {};
      saw_it_go = life.over();
    }
    Proxy<Log> child;
    const Life& life;
    bool& saw_it_go;
  };
  Life life;
  bool saw_it_go = false;
  Scheduler scheduler;
  auto parent =
      make_active<Parent>(scheduler, make_active<Log>(scheduler, life.token()), life, saw_it_go);
  scheduler.shutdown();
  parent = {};
  CHECK(saw_it_go);
}
