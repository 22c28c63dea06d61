#pragma once

#include <string>

// Sends `text` through a queue in memory, and returns what arrives.
std::string relay(const std::string& text);
