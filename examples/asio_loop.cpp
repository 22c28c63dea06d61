// An active object whose calls run on the thread of an Asio io_context. The scheduler tells the
// loop when it has work, so nothing polls.
#include <chrono>
#include <iostream>
#include <thread>

#include <activo/activo.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

using namespace std::chrono_literals;

int main() {
  asio::io_context io;
  asio::steady_timer timer{io};
  activo::Scheduler loop{activo::manual};

  const std::function<void()> drive = [&] {
    loop.run_for(5ms);  // If work is left after that, the on_wake callback below runs again.
    timer.expires_at(loop.next_timer().value_or(activo::Clock::time_point::max()));
    timer.async_wait([&](const asio::error_code& cancelled) {
      if (!cancelled) drive();
    });
  };
  loop.on_wake([&] { asio::post(io, drive); });

  // Slow work runs on a worker thread, and its result lands on the loop's.
  activo::Scheduler background;
  const auto window = activo::make_active<int>(loop);
  activo::make_active<int>(background, 6)
      .call([](int& number) { return number * 7; })
      .then(window, [&](int& shown, int answer) {
        shown = answer;
        loop.timer(10ms).then([&] { io.stop(); });
      });

  drive();
  io.run();
  loop.on_wake(nullptr);

  const activo::Future<int> shown = window.call([](int& number) { return number; });
  loop.run_one();
  std::cout << "the window shows " << shown.get() << '\n';
  return shown.get() == 42 ? 0 : 1;
}
