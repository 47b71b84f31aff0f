#include "test/e2e/soak/api_proxy.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "test/agent/balancer/beds/haproxy_process.h"

namespace spillway::soak {
namespace {

const balancer::HostPort kAdmin = {"127.0.0.1", 6445};

// The 429 is the API server's own, word for word.
constexpr char kConfig[] = R"(global
 nbthread 1
 maxconn 400
 stats socket ipv4@127.0.0.1:6445 level admin
defaults
 mode http
 retries 0
 timeout connect 10s
 timeout client 30m
 timeout server 30m
listen api
 bind 10.200.0.1:6444 ssl crt DIR/server.pem
 stick-table type string size 10 store http_req_cnt
 acl watch url_param(watch) -m found
 acl half rand(2) eq 0
 http-request set-var(txn.mode) str(expire) if watch { str(expire) -m str -f DIR/on }
 http-request set-var(txn.mode) str(429) if half { str(429) -m str -f DIR/on }
 http-request set-var(txn.mode) str(500) if half { str(500) -m str -f DIR/on }
 http-request set-var(txn.mode) str(revoked) if { http_auth_bearer,sha2(256),hex,lower -m str -f DIR/on }
 http-request track-sc0 var(txn.mode)
 http-request set-query %[query,regsub(resourceVersion=\d+,resourceVersion=1)] if { var(txn.mode) -m str expire }
 http-request return status 429 hdr Retry-After 1 content-type text/plain string "Too many requests, please try again later." if { var(txn.mode) -m str 429 }
 http-request return status 500 content-type application/json file DIR/500.json if { var(txn.mode) -m str 500 }
 http-request return status 401 if { var(txn.mode) -m str revoked }
 server api 127.0.0.1:6443 ssl ca-file PKI/ca.crt
)";

// node1's pods ask for the Service's address. node2 has translated it already.
constexpr char kDivert[] = R"(set -e
cat "$1/apiserver.crt" "$1/apiserver.key" >"$0/server.pem"
for to in "10.96.0.1 --dport 443" "10.200.0.1 --dport 6443"; do
  iptables -t nat -I PREROUTING -s 10.244.0.0/16 -p tcp -d $to -j DNAT --to 10.200.0.1:6444
done)";

}  // namespace

ApiProxy::ApiProxy() {
  const std::string pki = std::string(std::getenv("LAB_STATE")) + "/pki";
  dir_.Write("on", "");
  dir_.Write("500.json", R"({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 500,
      "reason": "InternalError", "message": "etcdserver: leader changed"})");
  const test::Outcome diverted = test::RunProgram({"sh", "-c", kDivert, dir_.path(), pki});
  EXPECT_EQ(diverted.code, 0) << diverted.output;
  const std::string config =
      dir_.Write("haproxy.cfg", absl::StrReplaceAll(kConfig, {{"DIR", dir_.path()}, {"PKI", pki}}));
  process_.emplace(std::vector<std::string>{test::HaproxyProcess::Program(), "-db", "-f", config});
  EXPECT_TRUE(test::Eventually([] { return balancer::Dial(kAdmin, absl::Seconds(1)).ok(); }))
      << process_->Output();
}

std::string ApiProxy::Send(const std::string& command) const {
  const auto reply = balancer::Exchange(kAdmin, command + "\n", absl::Seconds(30));
  EXPECT_OK(reply) << process_->Output();
  return reply.value_or("");
}

void ApiProxy::Set(const std::string& mode, bool on) const {
  EXPECT_EQ(Send((on ? "add acl " : "del acl ") + dir_ / "on " + mode), "\n");
}

void ApiProxy::Revoke(const std::string& digest) const { Set(digest, true); }

void ApiProxy::CutConnections() const { Send("shutdown sessions server api/api"); }

int ApiProxy::Spoilt(const std::string& mode) const {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(Send("show table api key " + mode), "http_req_cnt=");
  int count = 0;
  return absl::SimpleAtoi(parts.second, &count) ? count : 0;
}

}  // namespace spillway::soak
