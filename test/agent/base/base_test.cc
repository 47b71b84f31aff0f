#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <arpa/inet.h>
#include <sys/socket.h>

#include "agent/base/http_server.h"
#include "agent/base/metrics_registry.h"
#include "agent/base/text.h"
#include "sdk/file.h"
#include "test/support/support.h"

namespace spillway {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

TEST(Printable, KeepsTextAndDisarmsTheRest) {
  EXPECT_EQ(Printable("naïve 内存"), "naïve 内存");
  EXPECT_EQ(Printable("a\nb\x1b[2J\xff"), "a\\x0ab\\x1b[2J\\xff");
  EXPECT_EQ(Printable("\xc2\x9b\xe2\x80\xae"), "\\xc2\\x9b\\xe2\\x80\\xae");
  EXPECT_EQ(Printable("abcdef", 3), "abc...");
}

TEST(Metrics, ForgetsOnlyTheSeriesWithThoseLabels) {
  constexpr Metric kGauge = {"gauge", "help"};
  MetricsRegistry metrics;
  metrics.Set(kGauge, {{"a", "1"}, {"b", "1"}}, 5);
  metrics.Set(kGauge, {{"a", "2"}, {"b", "1"}}, 6);
  metrics.Forget(kGauge, {{"a", "1"}});
  EXPECT_THAT(metrics.Render(), testing::EndsWith("gauge gauge\ngauge{a=\"2\",b=\"1\"} 6\n"));
}

Fd Send(int port, const std::string& request) {
  Fd fd(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  send(fd.get(), request.data(), request.size(), MSG_NOSIGNAL);
  return fd;
}

std::string Exchange(int port, const std::string& request) {
  const Fd fd = Send(port, request);
  shutdown(fd.get(), SHUT_WR);
  std::string reply;
  EXPECT_OK(ReadAll(fd, "socket", 1 << 20, reply));
  return reply;
}

std::unique_ptr<HttpServer> Serve(HttpServer::Options options) {
  options.address = "127.0.0.1:0";
  return HttpServer::Start(options,
                           [](const HttpRequest&, const HttpServer::Reply& reply) { reply({}); })
      .value();
}

TEST(HttpServer, AnswersAndRefusesWhatIsMalformedOrTooLong) {
  const auto server =
      HttpServer::Start({.address = "127.0.0.1:0", .max_body_bytes = 10},
                        [](const HttpRequest& request, const HttpServer::Reply& reply) {
                          reply({.body = request.path + request.body, .close = true});
                        })
          .value();
  EXPECT_THAT(Exchange(server->port(), "nonsense\r\n\r\n"), HasSubstr("400 Bad Request"));
  EXPECT_THAT(Exchange(server->port(), "POST / HTTP/1.1\r\nContent-Length: 11\r\n\r\n"),
              HasSubstr("413"));
  EXPECT_THAT(Exchange(server->port(), "POST /a?q HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"),
              testing::EndsWith("/ahi"));
}

TEST(HttpServer, RefusesALongHeaderOrChunkLine) {
  const auto server = Serve({});
  const std::string filler(100 << 10, 'x');
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (const std::string& request : {"GET / HTTP/1.1\r\nName: " + filler + "\r\n\r\n",
                                     chunked + "1;" + filler + "\r\na\r\n0\r\n\r\n"}) {
    EXPECT_THAT(Exchange(server->port(), request), StartsWith("HTTP/1.1 431"));
  }
}

TEST(HttpServer, UnfinishedBodiesShareOneBudgetAndSmallOnesStillPass) {
  const auto server = Serve({.max_arriving_bytes = 50'000});
  const auto post = [](size_t size) {
    return absl::StrCat("POST / HTTP/1.1\r\nContent-Length: ", size, "\r\n\r\n",
                        std::string(size, 'x'));
  };
  const auto answers = [&](size_t size, const char* code) {
    return Exchange(server->port(), post(size)).substr(9, 3) == code;
  };
  const std::string large = post(60'000);
  std::vector<Fd> stalled;
  // Of two that arrive together, either may be the one refused.
  ASSERT_TRUE(test::Eventually([&] {
    stalled.push_back(Send(server->port(), large.substr(0, large.size() - 1)));
    return answers(60'000, "503");
  }));
  EXPECT_TRUE(answers(16'000, "200"));
  stalled.clear();
  EXPECT_TRUE(test::Eventually([&] { return answers(60'000, "200"); }));
  EXPECT_TRUE(test::Eventually([&] { return answers(60'000, "200"); }));
}

TEST(HttpServer, RefusesAFloodAndThenServesAgain) {
  const auto server = Serve({.max_requests_per_second = 1});
  const std::string get = "GET / HTTP/1.1\r\n\r\n";
  EXPECT_TRUE(test::Eventually(
      [&] { return absl::StrContains(Exchange(server->port(), get + get), "HTTP/1.1 429"); }));
  EXPECT_TRUE(
      test::Eventually([&] { return Exchange(server->port(), get).starts_with("HTTP/1.1 200"); }));
}

}  // namespace
}  // namespace spillway
