// A print queue that is fair by pages: whoever has had the fewest printed goes next.
//
// A strategy that ranks may keep state with no lock, as this one does. It sees only a call's tag,
// so the tag carries both the user and the size of the job.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <map>
#include <string>

#include <activo/activo.hpp>

constexpr std::int64_t most_pages = 1'000'000;

auto job(char user, int pages) { return activo::tag(user * most_pages + pages); }

class FairByPages {
 public:
  // The rank is the user's page count once this job is done. The lowest goes first.
  std::int64_t rank(const activo::MessageInfo& info) {
    std::int64_t& count = pages_[info.tag / most_pages];
    count = std::max(count, printing_) + info.tag % most_pages;
    return count;
  }

  // The count of a user who comes back after a pause starts from the rank of the job that is
  // printing, so that user has saved up no credit.
  void started(const activo::MessageInfo& /*info*/, std::int64_t rank) { printing_ = rank; }

 private:
  std::map<std::int64_t, std::int64_t> pages_;  // For each user.
  std::int64_t printing_ = 0;
};

struct Printer {
  void print(char user, int pages) {
    std::cout << "printing " << pages << " pages for " << user << '\n';
    served += user;
  }
  std::string served;
};

int main() {
  activo::Scheduler scheduler;
  // The strategy is this object's own. Other objects on the scheduler keep the usual order.
  const auto printer =
      activo::make_active<Printer>(scheduler, activo::ObjectOptions{}.strategy(FairByPages{}));
  const auto print = [&](char user, int pages) {
    printer.post(activo::with(job(user, pages)), &Printer::print, user, pages);
  };

  scheduler.suspend();  // Let the jobs pile up, so that there is something to sort.
  for (int i = 0; i < 3; ++i) print('A', 100);
  for (int i = 0; i < 4; ++i) print('B', 40);
  scheduler.resume();
  scheduler.wait_idle();

  return printer.call(&Printer::served).get() == "BBABBAA" ? 0 : 1;
}
