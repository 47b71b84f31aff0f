#pragma once

#include <atomic>
#include <map>
#include <string>
#include <thread>

namespace spillway::e2e {

struct Tally {
  int sent = 0;
  int failed = 0;
  std::map<std::string, int> failures;  // By status line.
};

// Sends 200 requests a second to a port of 127.0.0.1, each on a new connection and whether or not
// earlier ones are answered, for at most five minutes.
class Load {
 public:
  // With `slow`, one request in 101 lasts five seconds.
  Load(int port, bool slow);

  int sent() const { return sent_; }
  // Sends no more, and waits for the answers that are still to come.
  Tally Finish();

 private:
  void Run(const std::stop_token& stop, int port, bool slow);

  std::atomic<int> sent_ = 0;
  Tally tally_;
  std::jthread thread_;
};

}  // namespace spillway::e2e
