// spillway gc
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <grpcpp/channel.h>

#include <map>

#include "agent/base/text.h"
#include "agent/cli/admin_action.h"
#include "proto/ipgc/ipgc.grpc.pb.h"
#include "sdk/status_macros.h"

namespace spillway::cli {
namespace {

namespace v1 = ipgc::v1;

constexpr size_t kShortIdLength = 13;  // as crictl prints it

std::string PoolTable(const v1::Report& report) {
  Rows rows = {{"POOL", "STORE", "RESERVED", "CAPACITY", "VERDICTS"}};
  for (const v1::Pool& pool : report.pools()) {
    const std::map<std::string, int32_t> verdicts(pool.verdicts().begin(), pool.verdicts().end());
    int64_t reserved = 0;
    for (const auto& [verdict, count] : verdicts) reserved += count;
    rows.push_back({pool.name(), pool.store(), absl::StrCat(reserved),
                    pool.capacity() > 0 ? absl::StrFormat("%.0f", pool.capacity()) : "-",
                    absl::StrJoin(verdicts, " ", absl::PairFormatter("="))});
  }
  return Table(rows);
}

std::string ReservationTable(const v1::Report& report) {
  Rows rows = {{"POOL", "ADDRESS", "OWNER", "VERDICT", "EVIDENCE"}};
  for (const auto* list : {&report.reservations(), &report.released()}) {
    for (const v1::Reservation& item : *list) {
      const std::string owner = item.owner().substr(0, kShortIdLength);
      rows.push_back({item.pool(), item.address(),
                      item.pod().empty() || owner.empty()
                          ? item.pod() + owner
                          : absl::StrCat(item.pod(), " (", owner, ")"),
                      item.verdict(), item.evidence()});
    }
  }
  return Table(rows);
}

std::string TraceTable(const v1::Report& report) {
  Rows rows = {{"TRACED POD", "UID", "REASON", "PROOF SOUGHT FROM"}};
  for (const v1::Trace& trace : report.traces()) {
    rows.push_back({trace.pod(), trace.uid(), trace.reason(), TimeOf(trace.stop())});
  }
  return Table(rows);
}

std::string Render(const v1::Report& report) {
  std::vector<std::string> parts;
  if (report.dry_run()) parts.emplace_back("Dry run: what is Releasable would be freed.\n");
  parts.push_back(
      report.pools().empty()
          ? "No pool or network is collected here. An agent has its node's networks, and "
            "the leader the pools: --kubeconfig asks the leader, and --node an agent.\n"
          : PoolTable(report));
  if (report.reservations_size() + report.released_size() > 0) {
    parts.push_back(ReservationTable(report));
  }
  if (!report.traces().empty()) parts.push_back(TraceTable(report));
  std::string problems;
  const auto add = [&problems](const auto& list) {
    for (const std::string& problem : list) {
      absl::StrAppend(&problems, "problem: ", Printable(problem), "\n");
    }
  };
  add(report.problems());
  for (const v1::Pool& pool : report.pools()) add(pool.problems());
  if (!problems.empty()) parts.push_back(problems);
  return absl::StrJoin(parts, "\n");
}

class Gc final : public AdminAction {
 public:
  Gc()
      : AdminAction("from a workstation the default is the leader, which has the cluster's pools") {
  }

 private:
  static constexpr absl::Duration kLongestScan = absl::Minutes(5);

  void Bind(Arguments& arguments) override {
    arguments.Flag("--scan", &scan_, "Scan now, and wait for the result");
    arguments.Flag("--dry-run", &dry_run_, "Scan now, and free nothing while the scan runs");
    arguments.Option("--lift-brake", &lift_brake_,
                     "Exempt the present suspects of this pool or network from the brake");
    AdminAction::Bind(arguments);
  }

  absl::Status FromCluster(v1::Report& report) const {
    std::vector<std::string> arguments;
    if (scan_) arguments.emplace_back("--scan");
    if (dry_run_) arguments.emplace_back("--dry-run");
    if (!lift_brake_.empty()) arguments.push_back("--lift-brake=" + lift_brake_);
    return cluster().Ask(Target(), "gc", arguments, report, kLongestScan);
  }

  absl::Status FromHere(v1::Report& report) const {
    v1::GetReportRequest request;
    request.set_scan(scan_);
    request.set_dry_run(dry_run_);
    request.set_lift_brake(lift_brake_);
    const auto stub = v1::IpCollection::NewStub(rpc::Dial(socket_));
    const auto context = rpc::Deadline(kLongestScan);
    const auto stream = stub->GetReport(context.get(), request);
    for (v1::Report part; stream->Read(&part);) report.MergeFrom(part);
    const grpc::Status status = stream->Finish();
    if (status.error_code() != grpc::UNIMPLEMENTED) return AdminCallStatus(status, socket_);
    return absl::UnimplementedError("IP collection needs a cluster; this agent has none");
  }

  absl::Status Perform() override {
    v1::Report report;
    SPILLWAY_RETURN_IF_ERROR(remote() ? FromCluster(report) : FromHere(report));
    return Show(report, Render(report));
  }

  bool scan_ = false;
  bool dry_run_ = false;
  std::string lift_brake_;
};

const Command<Gc> kCommand("gc", "List IP reservations, each with its verdict and the evidence",
                           "spillway gc\n"
                           "spillway gc --node node1 --dry-run\n"
                           "spillway gc --scan -o json\n"
                           "spillway gc --lift-brake POOL");

}  // namespace
}  // namespace spillway::cli
