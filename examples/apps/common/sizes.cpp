#include "sizes.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <sstream>
#include <stdexcept>

#include "tool.hpp"

namespace tool {

std::uint64_t parse_size(const std::string& text) {
  static const std::map<std::string, double> units = [] {
    std::map<std::string, double> all{{"", 1}, {"b", 1}};
    double power = 0;
    for (const std::string prefix : {"k", "m", "g", "t"}) {
      all[prefix] = all[prefix + "i"] = all[prefix + "ib"] = std::pow(1024, ++power);
      all[prefix + "b"] = std::pow(1000, power);
    }
    return all;
  }();

  const std::size_t split = std::min(text.find_first_not_of(" 0123456789."), text.size());
  std::istringstream digits{text.substr(0, split)};
  const std::string unit = lower_case(trimmed(text.substr(split)));
  double number = 0;
  char extra = 0;
  if (!(digits >> number) || digits >> extra || units.count(unit) == 0) {
    throw std::invalid_argument{"'" + text + "' is not a size; write it like 8MiB, 512k or 1.5 MB"};
  }
  const double bytes = number * units.at(unit);
  if (bytes < 1 || bytes > 0x1p60) {
    throw std::invalid_argument{"'" + text + "' is out of range; a size is 1 B to 1 EiB"};
  }
  return static_cast<std::uint64_t>(std::round(bytes));
}

}  // namespace tool
