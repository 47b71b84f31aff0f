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

std::string Exchange(int port, const std::string& request) {
  const Fd fd(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  send(fd.get(), request.data(), request.size(), MSG_NOSIGNAL);
  std::string reply;
  EXPECT_OK(ReadAll(fd, "socket", 1 << 20, reply));
  return reply;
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

}  // namespace
}  // namespace spillway
