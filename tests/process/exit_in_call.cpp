// exit_in_call WAIT: a call runs exit(), while a call on another static scheduler waits for it in
// the way that WAIT names. The test is a clean exit.
#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>

#include <activo/activo.hpp>

namespace {

activo::Scheduler exiting;
activo::Scheduler waiting;

}  // namespace

int main(int argc, char** argv) {
  const std::string wait = argc > 1 ? argv[1] : "";
  const auto quitter = activo::make_active<int>(exiting);
  activo::make_active<int>(waiting).post([=](int&) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): that is what is tested.
    auto quit = quitter.call([](int&) -> void { std::exit(EXIT_SUCCESS); });
    if (wait == "blocks on it") quit.wait();
    if (wait == "blocks on a call behind it") quitter.call([](int&) {}).wait();
    return quit;
  });
  std::this_thread::sleep_for(std::chrono::hours{1});
  return EXIT_FAILURE;
}
