#include <iostream>

#include <activo/upload.hpp>

int main(int /*argc*/, char** argv) {
  activo::Scheduler scheduler;
  const activo::upload::Uploader uploader{scheduler};
  const auto task = uploader.start(argv[1], argv[2]);
  task.set_priority(activo::Priority::high);
  std::cout << task.future().get().location;
}
