#include "status.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <sstream>

#include <nlohmann/json.hpp>

#include "sizes.hpp"
#include "text.hpp"

namespace upload {
namespace {

using namespace std::chrono_literals;

std::string format_time(double seconds) {
  const auto whole = static_cast<long>(std::min(seconds + 0.5, 1e9));
  std::ostringstream text;
  text << std::setfill('0');
  if (whole >= 3600) text << whole / 3600 << ':' << std::setw(2);
  text << whole / 60 % 60 << ':' << std::setw(2) << whole % 60;
  return text.str();
}

std::size_t columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// At most `room` bytes, which is never more columns, and never half a UTF-8 character.
std::string shorten(std::string text, std::size_t room) {
  if (text.size() <= room) return text;
  while (room > 0 && (static_cast<unsigned char>(text[room]) & 0xc0U) == 0x80) --room;
  text.resize(room);
  return text;
}

}  // namespace

Status::Status(const Options& options, const Pace& pace)
    : options_(options), pace_(pace), samples_{{activo::Clock::now(), 0}} {}

bool Status::is_terminal() { return isatty(STDERR_FILENO) == 1; }

void Status::draw(const std::string& label, activo::Progress progress, bool paused) {
  if (options_.quiet) return;
  const auto done = static_cast<double>(progress.done);
  const auto total = static_cast<double>(progress.total);
  const double share = total > 0 ? done / total : 0;
  const double rate = measure_rate();
  std::string figures =
      std::to_string(static_cast<int>(share * 100)) + "% of " + format_size(total);
  if (paused) {
    figures += ", paused";
  } else {
    figures += ", " + format_size(rate) + "/s";
    if (rate > 0) figures += ", " + format_time((total - done) / rate) + " left";
  }
  if (!is_terminal()) {
    std::cerr << printable(label) + ": " + figures + '\n';
    return;
  }
  const std::size_t width = columns() - 1;
  const std::size_t length = width / 4;
  const auto filled = static_cast<std::size_t>(share * static_cast<double>(length));
  const std::string bar = std::string(filled, '#') + std::string(length - filled, '-');
  const std::string line = shorten(printable(label), width / 4) + " [" + bar + "] " + figures;
  std::cerr << '\r' + shorten(line, width) + "\x1b[K";
  has_bar_ = true;
}

void Status::note(const std::string& text) {
  if (!options_.quiet) error(text);
}

void Status::error(const std::string& text) {
  erase_bar();
  std::cerr << "activo-upload: " + printable(text) + '\n';
}

void Status::finished(const std::string& file, const Receipt& receipt) {
  erase_bar();
  const nlohmann::ordered_json record{{"file", file},
                                      {"location", receipt.location},
                                      {"size", receipt.size},
                                      {"resumed_from", receipt.resumed_from},
                                      {"sent", receipt.sent}};
  const auto lenient = nlohmann::json::error_handler_t::replace;
  std::cout << (options_.json ? record.dump(-1, ' ', false, lenient) : receipt.location) + '\n';
  if (!std::cout.flush()) {
    throw std::runtime_error{"it arrived at " + receipt.location +
                             ", but stdout cannot be written"};
  }
}

void Status::erase_bar() {
  if (std::exchange(has_bar_, false)) std::cerr << "\r\x1b[K";
}

// Over the last few seconds.
double Status::measure_rate() {
  const auto now = activo::Clock::now();
  while (samples_.size() > 1 && now - samples_.front().first > 3s) samples_.pop_front();
  const auto [then, total_then] = samples_.front();
  samples_.emplace_back(now, pace_.total());
  const std::chrono::duration<double> span = now - then;
  return span > 0s ? static_cast<double>(pace_.total() - total_then) / span.count() : 0;
}

}  // namespace upload
