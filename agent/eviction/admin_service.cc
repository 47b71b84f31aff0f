#include "agent/eviction/admin_service.h"

#include "proto/admin/eviction.grpc.pb.h"

namespace spillway::eviction {
namespace {

void Fill(const sdk::ScopeReport& scope, pb::Ranking& ranking) {
  ranking.set_scope(scope.name);
  ranking.set_counts(scope.counts);
  for (const sdk::RankedPod& pod : scope.ranking) *ranking.add_pods() = ToRanked(pod);
}

class Service final : public pb::Eviction::Service {
 public:
  explicit Service(const Manager& manager) : manager_(manager) {}

  grpc::Status GetPressure(grpc::ServerContext*, const pb::GetPressureRequest*,
                           pb::Pressure* pressure) override {
    const auto overview = manager_.overview();
    const sdk::Report none;
    const sdk::Report& report = overview->report ? *overview->report : none;
    pressure->set_level(sdk::LevelName(report.level));
    for (const sdk::ScopeReport& scope : report.scopes)
      *pressure->add_scopes() = ToScope(scope, report);
    for (const auto& [plugin, other] : overview->other_reports) {
      for (const sdk::ScopeReport& scope : other->scopes)
        *pressure->add_other_scopes() = ToScope(scope, *other);
    }
    pressure->set_dry_run(overview->dry_run);
    pressure->set_kswapd_pages_per_second(report.kswapd_pages_per_second);
    pressure->set_refaults_per_second(report.refaults_per_second);
    pressure->set_zones_below_low_watermark(report.zones_below_low_watermark);
    for (const std::string& condition : overview->conditions) pressure->add_conditions(condition);
    return grpc::Status::OK;
  }

  grpc::Status GetRanking(grpc::ServerContext*, const pb::GetRankingRequest*,
                          pb::Ranking* ranking) override {
    const auto overview = manager_.overview();
    if (overview->report && !overview->report->scopes.empty())
      Fill(overview->report->scopes[0], *ranking);
    for (const auto& [plugin, report] : overview->other_reports) {
      for (const sdk::ScopeReport& scope : report->scopes) {
        const bool first = &scope == &report->scopes.front();
        if (!first && scope.counts && scope.level == sdk::Level::kNone) continue;
        pb::Ranking& other = *ranking->add_others();
        other.set_resource(report->resource);
        Fill(scope, other);
      }
    }
    return grpc::Status::OK;
  }

  grpc::Status ListPlugins(grpc::ServerContext*, const pb::ListPluginsRequest*,
                           pb::Plugins* plugins) override {
    *plugins = manager_.overview()->plugins;
    return grpc::Status::OK;
  }

  grpc::Status ListHistory(grpc::ServerContext*, const pb::ListHistoryRequest* request,
                           pb::History* history) override {
    *history = manager_.journal().History(*request);
    return grpc::Status::OK;
  }

  grpc::Status WatchDecisions(grpc::ServerContext* context, const pb::WatchDecisionsRequest*,
                              grpc::ServerWriter<pb::Decision>* writer) override {
    uint64_t seen = manager_.journal().decisions();
    writer->SendInitialMetadata();
    while (!context->IsCancelled()) {
      for (const auto& decision :
           manager_.journal().DecisionsAfter(seen, absl::Milliseconds(250))) {
        writer->Write(decision);
      }
    }
    return grpc::Status::OK;
  }

 private:
  const Manager& manager_;
};

}  // namespace

std::shared_ptr<grpc::Service> NewAdminService(const Manager& manager) {
  return std::make_shared<Service>(manager);
}

}  // namespace spillway::eviction
