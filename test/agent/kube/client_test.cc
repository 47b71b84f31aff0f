#include "agent/kube/client.h"

#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <thread>

#include "agent/base/http_server.h"
#include "agent/kube/codec.h"
#include "agent/kube/credentials.h"
#include "sdk/file.h"
#include "sdk/pod.h"
#include "test/support/support.h"

namespace spillway::kube {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(Resource, NoNameAddressesAnotherObject) {
  EXPECT_EQ(kPods.Path("a", "b", "status"), "/api/v1/namespaces/a/pods/b/status");
  EXPECT_EQ(kSpillwayNodes.Path("", "n"), "/apis/spillway.dev/v1alpha1/spillwaynodes/n");
  EXPECT_EQ(kPods.Path("a", "../x?y"), "/api/v1/namespaces/a/pods/..%2Fx%3Fy");
  for (const char* name : {"", ".", ".."}) {
    EXPECT_EQ(kPods.Path("a", name), "/api/v1/namespaces/a/pods/%20");
  }
}

TEST(Json, WrongTypesAndDeepNestingReadAsEmpty) {
  const Json json = ParseJson(R"({"a":{"n":1,"s":"[[\"x"},"t":"infinite-future"})");
  EXPECT_EQ(Text(json, "a.s"), "[[\"x");
  EXPECT_EQ(Text(json, "a.n"), "");
  EXPECT_EQ(Integer(json, "a.s.deeper", 7), 7);
  EXPECT_TRUE(Items(json, "a").empty());
  EXPECT_FALSE(ParseTimestamp(Text(json, "t")));
  EXPECT_TRUE(ParseJson(std::string(100000, '[') + std::string(100000, ']')).is_null());
}

TEST(Codec, ReadsAPodFromJson) {
  Pod pod;
  DecodeJson(ParseJson(R"({"metadata":{"name":"p","labels":{"a":"b"},"uid":5,
    "creationTimestamp":"1970-01-01T00:01:00Z","deletionTimestamp":null},
    "spec":{"priority":3,"other":1,"containers":[{"resources":{"requests":{"memory":"1Ki"}}}]}})"),
             pod);
  EXPECT_EQ(*FindLabel(pod, "a"), "b");
  EXPECT_EQ(Uid(pod), "");
  EXPECT_EQ(pod.metadata().creationtimestamp().seconds(), 60);
  EXPECT_FALSE(IsTerminating(pod));
  EXPECT_EQ(pod.spec().priority(), 3);
  EXPECT_EQ(MemoryRequestOf(pod), KiB(1));
}

class ClientTest : public ::testing::Test {
 protected:
  void Serve(HttpServer::Handler handler) {
    server_ = *HttpServer::Start({.address = "127.0.0.1:0"}, std::move(handler));
    client_ =
        NewClient({.server = absl::StrCat("http://127.0.0.1:", server_->port()), .token = "t"});
  }

  std::unique_ptr<HttpServer> server_;
  std::unique_ptr<Client> client_;
};

TEST_F(ClientTest, ARefusalGivesItsReasonCauseAndDelay) {
  Serve([](const HttpRequest& request, const HttpServer::Reply& reply) {
    EXPECT_EQ(Text(ParseJson(request.body), "deleteOptions.preconditions.uid"), "u1");
    EXPECT_FALSE(request.headers.contains("authorization")) << "a token went out in the clear";
    reply({429, R"({"reason":"TooManyRequests","message":"no","details":
      {"retryAfterSeconds":10,"causes":[{"reason":"DisruptionBudget"}]}})"});
  });
  const Response response = client_->Evict("ns", "p", {.uid = "u1", .timeout = absl::Hours(1)});
  EXPECT_EQ(response.reason, "TooManyRequests");
  EXPECT_THAT(response.causes, ::testing::ElementsAre("DisruptionBudget"));
  EXPECT_EQ(response.retry_after, absl::Seconds(10));
  EXPECT_TRUE(absl::IsResourceExhausted(response.status()));
}

TEST_F(ClientTest, AThrottledCallIsRepeatedWhenAskedIfItsDeadlineAllows) {
  std::atomic<int> calls = 0;
  Serve([&](const HttpRequest&, const HttpServer::Reply& reply) {
    if (++calls == 3) return reply({200, "{}"});
    reply({429, R"({"message":"Too many requests","details":{"retryAfterSeconds":1}})"});
  });
  EXPECT_EQ(client_->Send({.path = "/", .timeout = absl::Milliseconds(1900)}).code, 429);
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(client_->Send({.path = "/", .timeout = absl::Minutes(1)}).code, 200);
}

TEST_F(ClientTest, ASilentServerCostsOnlyTheDeadline) {
  Serve([](const HttpRequest&, const HttpServer::Reply&) {});
  EXPECT_EQ(client_->Send({.path = "/", .timeout = absl::Milliseconds(20)}).code, 0);
  EXPECT_THAT(
      client_
          ->Send({.path = "/", .timeout = absl::Hours(1), .idle_timeout = absl::Milliseconds(20)})
          .message,
      HasSubstr("silent"));
}

TEST_F(ClientTest, ACallCanBeCancelled) {
  std::stop_source stop;
  Serve([&](const HttpRequest&, const HttpServer::Reply&) { stop.request_stop(); });
  EXPECT_THAT(
      client_->Send({.path = "/", .timeout = absl::Hours(1), .stop = stop.get_token()}).message,
      HasSubstr("cancelled"));
}

TEST(Client, AWriteThatWasGivenUpDoesNotArriveLater) {
  // A listener that takes in little, and never reads, keeps most of the body in the client's queue.
  const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
  const int small = 4096;
  setsockopt(listener.get(), SOL_SOCKET, SO_RCVBUF, &small, sizeof small);
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(listen(listener.get(), 1), 0);
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  const std::string body(32 << 10, 'x');
  const auto client =
      NewClient({.server = absl::StrCat("http://127.0.0.1:", ntohs(address.sin_port))});
  ASSERT_EQ(
      client->Send({.method = "PUT", .path = "/", .body = body, .timeout = absl::Seconds(1)}).code,
      0);

  const Fd peer(accept(listener.get(), nullptr, nullptr));
  std::string received(2 * body.size(), '\0');
  EXPECT_LT(recv(peer.get(), received.data(), received.size(), MSG_WAITALL), std::ssize(body));
}

TEST(Response, AMissingKindIsNotAMissingObject) {
  EXPECT_FALSE(Response::From(404, "404 page not found").Gone());
  EXPECT_TRUE(Response::From(404, R"({"reason":"NotFound","details":{"name":"p"}})").Gone());
}

std::string Kubeconfig(const std::string& user) {
  return R"(current-context: c
contexts: [{name: c, context: {cluster: k, user: u, namespace: team}}]
clusters: [{name: k, cluster: {server: "https://127.0.0.1:1/", certificate-authority-data: Q0E=}}]
users:
- name: u
  user: )" +
         user + "\n";
}

TEST(Credentials, AKubeconfigReadsTheSameAsWindowsSavesIt) {
  const test::TempDir dir;
  const std::string text = Kubeconfig("{token: secret}");
  for (const std::string& saved :
       {text, "\xEF\xBB\xBF---\r\n" + absl::StrReplaceAll(text, {{"\n", "\r\n"}})}) {
    const auto credentials = LoadKubeconfig({dir.Write("config", saved)});
    ASSERT_OK(credentials);
    EXPECT_EQ(credentials->server, "https://127.0.0.1:1");
    EXPECT_EQ(credentials->tls.ca, "CA");
    EXPECT_EQ(credentials->token, "secret");
    EXPECT_EQ(credentials->default_namespace, "team");
  }
}

TEST(Credentials, TheFirstOfSeveralFilesWins) {
  const test::TempDir dir;
  const auto credentials =
      LoadKubeconfig({dir.Write("a", "users: [{name: u, user: {token: first}}]"),
                      dir.Write("b", Kubeconfig("{token: second}"))});
  ASSERT_OK(credentials);
  EXPECT_EQ(credentials->token, "first");
}

TEST(Credentials, ABadKubeconfigIsNamedButNotQuoted) {
  const test::TempDir dir;
  for (const std::string& text :
       {std::string(), std::string("secret"), Kubeconfig("{token: [secret"),
        Kubeconfig("{auth-provider: {name: secret}}")}) {
    EXPECT_THAT(test::ErrorOf(LoadKubeconfig({dir.Write("config", text)})),
                ::testing::AllOf(HasSubstr(dir / "config"), Not(HasSubstr("secret"))));
  }
}

TEST(Credentials, AKubeconfigMayBeLargeButNoAliasBomb) {
  const test::TempDir dir;
  const std::string anchor = "large: &large " + std::string(2 << 20, 'x') + "\n";
  EXPECT_OK(LoadKubeconfig({dir.Write("config", anchor + Kubeconfig("{token: t}"))}));
  const std::string bomb = Kubeconfig("{as-groups: [*large, *large, *large, *large]}");
  EXPECT_THAT(test::ErrorOf(LoadKubeconfig({dir.Write("config", anchor + bomb)})),
              HasSubstr("use fewer aliases"));
}

TEST(Credentials, ARotatedTokenIsPickedUp) {
  const test::TempDir dir;
  dir.Write("token", "one\n");
  Authenticator auth(*LoadKubeconfig({dir.Write("config", Kubeconfig("{tokenFile: token}"))}));
  const absl::Time now = absl::Now();
  EXPECT_EQ(auth.Current(now)->token, "one");
  dir.Write("token", "two");
  EXPECT_EQ(auth.Current(now)->token, "one");
  EXPECT_EQ(auth.Current(now + absl::Minutes(2))->token, "two");
  dir.Write("token", "three");
  auth.Invalidate();
  EXPECT_EQ(auth.Current(now)->token, "three");
  std::filesystem::remove(dir / "token");
  EXPECT_EQ(auth.Current(now + absl::Hours(1))->token, "three");
}

TEST(Credentials, AnExecPluginRunsAgainWhenItsTokenExpires) {
  const test::TempDir dir;
  const std::string script = dir.Write("plugin.sh", R"(echo >>"$0.runs"
echo "{\"status\":{\"token\":\"$WHO$(wc -l <"$0.runs")\",
  \"expirationTimestamp\":\"1970-01-01T01:00:00Z\"}}")");
  Authenticator auth(
      *LoadKubeconfig({dir.Write("config", Kubeconfig("{exec: {command: sh, args: [" + script +
                                                      "], env: [{name: WHO, value: me}]}}"))}));
  EXPECT_EQ(auth.Current(absl::UnixEpoch())->token, "me1");
  EXPECT_EQ(auth.Current(absl::UnixEpoch())->token, "me1");
  EXPECT_EQ(auth.Current(absl::UnixEpoch() + absl::Hours(1))->token, "me2");
}

TEST(Credentials, AMissingExecPluginGivesItsHint) {
  Authenticator auth({.exec = ExecPlugin{.argv = {"/no/such/plugin"}, .install_hint = "Get it"}});
  EXPECT_THAT(test::ErrorOf(auth.Current(absl::Now())), HasSubstr("Get it"));
}

}  // namespace
}  // namespace spillway::kube
