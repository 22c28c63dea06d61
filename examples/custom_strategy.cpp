// A print queue that takes the shortest job first. The strategy reads each call's tag.
#include <iostream>
#include <vector>

#include <activo/activo.hpp>

struct Printer {
  void print(int pages) {
    std::cout << "printing " << pages << " pages\n";
    printed.push_back(pages);
  }
  std::vector<int> printed;
};

int main() {
  const auto shortest_first = [](const activo::MessageInfo& a, const activo::MessageInfo& b) {
    return a.tag < b.tag;
  };
  activo::Scheduler scheduler{1, shortest_first};
  const auto printer = activo::make_active<Printer>(scheduler);

  scheduler.suspend();  // Let the jobs pile up, so that there is something to sort.
  for (const int pages : {300, 2, 45, 1}) {
    printer.post(activo::with(activo::tag(pages)), &Printer::print, pages);
  }
  scheduler.resume();
  scheduler.wait_idle();

  return printer.call(&Printer::printed).get() == std::vector{1, 2, 45, 300} ? 0 : 1;
}
