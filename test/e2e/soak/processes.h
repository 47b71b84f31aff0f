// Spillway's processes, as a node's /proc shows them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "test/e2e/soak/logbook.h"

namespace spillway::soak {

struct Usage {
  int anonymous_kib = 0;
  int threads = 0;
  int descriptors = 0;
};

struct Process {
  std::string command;  // "agent" or "cluster".
  int pid = 0;
  Usage usage;
};

std::vector<Process> ProcessesOn(const std::string& node);
// 0 if none runs.
int PidOf(const std::string& command, const std::string& node);

// A process has grown if all through the last quarter of its samples it used clearly more than it
// ever did in the first half. So a burst is no growth.
void CheckGrowth(const std::string& process, const std::vector<Usage>& samples, Logbook& logbook);

}  // namespace spillway::soak
