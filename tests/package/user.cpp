// Little to compile, but it needs every header of the core, C++17 and threads.
#include <thread>

#include <activo/activo.hpp>

int main() {
  const activo::Promise<int> promise;
  std::thread{[&] { promise.set_value(0); }}.join();
  return promise.future().get();
}
