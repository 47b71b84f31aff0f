#pragma once

#include <absl/time/time.h>

#include <atomic>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace spillway::e2e {

struct FailedRequest {
  absl::Time ended;  // By SteadyNow.
  std::string status_line;
};

struct Tally {
  int sent = 0;
  int failed = 0;
  std::map<std::string, int> failures;  // By status line.
  std::vector<FailedRequest> failed_requests;
};

// Sends requests to a port of 127.0.0.1, each on a new connection and whether or not earlier ones
// are answered. It stops at 60,000, which at the usual rate is five minutes.
class Load {
 public:
  // With `slow`, one request in 101 lasts five seconds.
  Load(int port, bool slow, int per_second = 200);

  int sent() const { return sent_; }
  // Sends no more, and waits for the answers that are still to come.
  Tally Finish();

 private:
  void Run(const std::stop_token& stop, int port, bool slow, absl::Duration gap);

  std::atomic<int> sent_ = 0;
  Tally tally_;
  std::jthread thread_;
};

}  // namespace spillway::e2e
