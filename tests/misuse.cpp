// Each case must fail to compile with one error, which holds the words that follow its number.
// After a bar comes a flag that the case is compiled with.
#include <memory>
#include <string>

#include <activo/activo.hpp>
#if MISUSE + 0 == 35
#include <activo/mq/mq.hpp>
#elif MISUSE + 0 == 38
#include <activo/asio.hpp>
#endif

using namespace activo;

struct Thing {
  Thing() = default;
  Thing(const Thing&) = delete;
  Thing& operator=(const Thing&) = delete;
  void set(int value) { number = value; }
  void copy_to(int& out) const { out = number; }
  void keep(std::unique_ptr<int> box) { number = *box; }
  bool toggle() { return (number ^= 1) != 0; }
  Thing& self() { return *this; }
  int number = 0;
};

[[maybe_unused]] constexpr std::chrono::seconds second{1};

Step<void> step(Thing& /*thing*/, StepContext& /*context*/) { return done(); }

void misuse([[maybe_unused]] const Proxy<Thing>& thing, [[maybe_unused]] int& out,
            [[maybe_unused]] std::unique_ptr<int>& box) {
#if MISUSE == 1  // needs std::ref
  thing.call(&Thing::copy_to, out);
#elif MISUSE == 2   // arguments that it accepts
  thing.call(&Thing::set, std::string{"one"}).get();
#elif MISUSE == 3   // with std::move
  thing.post(&Thing::keep, box);
#elif MISUSE == 4   // a guard must be a const member function
  thing.post(with(when(&Thing::toggle)), &Thing::set, 1);
#elif MISUSE == 5   // options go in with
  thing.call(Priority::high, &Thing::set, 1);
#elif MISUSE == 6   // a callable that takes the object
  thing.post([] {});
#elif MISUSE == 7   // a returned reference is copied
  thing.call(&Thing::self);
#elif MISUSE == 8   // a continuation must take the future's value
  thing.call(&Thing::toggle).then([](const std::string&) {});
#elif MISUSE == 9   // state its return type
  thing.start([](Thing&, StepContext&) { return more(); });
#elif MISUSE == 10  // retry is for tasks
  thing.post(with(retry(2, std::chrono::seconds{1})), &Thing::set, 1);
#elif MISUSE == 11  // takes only a Priority
  thing.post(with(5), &Thing::set, 1);
#elif MISUSE == 12  // a strategy must take two
  Scheduler scheduler{1, [](int, int) { return true; }};
#elif MISUSE == 13  // key is for pools
  thing.post(with(key(1)), &Thing::set, 1);
#elif MISUSE == 14  // a pool takes no guard
  Pool<Thing>{}.post(with(when(&Thing::number)), &Thing::set, 1);
#elif MISUSE == 15  // no constructor that takes these arguments
  Scheduler scheduler;
  make_active<Thing>(scheduler, "one", 2);
#elif MISUSE == 16  // which are kept as a call's are
  Scheduler scheduler;
  make_active_async<std::reference_wrapper<int> >(scheduler, out);
#elif MISUSE == 17  // every takes its period first
  thing.every(with(Priority::high), second, &Thing::set, 1);
#elif MISUSE == 18  // every takes only a Priority
  thing.every(second, with(timeout(second)), &Thing::set, 1);
#elif MISUSE == 19  // again and again
  thing.every(second, &Thing::keep, std::move(box));
#elif MISUSE == 20  // suspended is for tasks
  thing.post_when_room(with(suspended), &Thing::set, 1);
#elif MISUSE == 21  // replace is for calls
  thing.start(with(replace(1)), step);
#elif MISUSE == 22  // a key must be text
  thing.post(with(replace(second)), &Thing::set, 1);
#elif MISUSE == 23  // within needs a scheduler
  ready_future().within(second);
#elif MISUSE == 24  // a time must be a std::chrono::duration
  Scheduler{}.timer(100);
#elif MISUSE == 25  // finally needs a callable that takes nothing
  ready_future(1).finally([](int) {});
#elif MISUSE == 26  // finally on a proxy needs
  ready_future(1).finally(thing, [] {});
#elif MISUSE == 27  // recover on a proxy needs
  ready_future(1).recover(thing, [](std::exception_ptr) { return 1; });
#elif MISUSE == 28  // the first must be a Proxy
  ready_future().finally(&out, [](int&) {});
#elif MISUSE == 29  // then takes no options
  ready_future(1).then(thing, with(Priority::high), &Thing::set);
#elif MISUSE == 30  // on_partial needs a Task
  thing.start(step).on_partial([](int) {});
#elif MISUSE == 31  // started must take
  struct Ranks {
    std::int64_t rank(const MessageInfo&) { return 0; }
    void started(const MessageInfo&) {}
  };
  ObjectOptions{}.strategy(Ranks{});
#elif MISUSE == 32  // the library needs exceptions | -fno-exceptions
#elif MISUSE == 33  // a coroutine needs #include | -std=c++20
  [](Future<int> number) -> Future<int> { co_return co_await number + 1; }(ready_future(1));
#elif MISUSE == 34  // <activo/coroutine.hpp> | -std=c++20
  []() -> Future<void> { co_await ready_future(); }();
#elif MISUSE == 35  // send takes a Message
  mq::MemoryBroker{}.open("queue").send("body");
#elif MISUSE == 36  // on_cancel needs a callable
  Promise<int>{}.on_cancel([](int) {});
#elif MISUSE == 37  // on_thread_start needs a callable
  SchedulerOptions{}.on_thread_start([] {});
#elif MISUSE == 38  // async_get has to pass a value
  async_get(ready_future(std::ref(out)), [](std::exception_ptr, int) {});
#endif
}
