// List and watch: keeping a Cache in step with the API server.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "agent/kube/cache.h"
#include "agent/kube/client.h"
#include "agent/kube/codec.h"

namespace spillway::kube {

struct Query {
  Resource resource;
  std::string ns;              // Empty: all.
  std::string field_selector;  // "spec.nodeName=node1"
  std::string label_selector;
  int page_size = 500;
};

// Turns one object on the wire into what is cached. Exactly one member is set.
struct Decoder {
  std::function<absl::StatusOr<Store::Object>(absl::string_view)> protobuf;
  std::function<absl::StatusOr<Store::Object>(const Json&)> json;
};

// How to read a T. Make one with FromProtobuf or FromJson.
template <typename T>
struct Codec {
  Decoder decoder;
};

// For a built-in kind declared in proto/k8s. `trim` may drop what the cache need not hold.
template <typename T>
Codec<T> FromProtobuf(std::function<void(T&)> trim = nullptr) {
  auto decode = [trim = std::move(trim)](absl::string_view bytes) -> absl::StatusOr<Store::Object> {
    auto object = std::make_shared<T>();
    if (absl::Status status = DecodeBare(bytes, *object); !status.ok()) return status;
    if (!trim) return Store::Object(std::move(object));
    trim(*object);
    return Store::Object(std::make_shared<T>(*object));  // A cleared field keeps its memory.
  };
  return {{.protobuf = std::move(decode)}};
}

// For any kind. `parse` returns T or absl::StatusOr<T>, and should read with json.h, which cannot
// throw. Items of a list have no apiVersion or kind.
template <typename T, typename Parse>
Codec<T> FromJson(Parse parse) {
  auto decode = [parse = std::move(parse)](const Json& json) -> absl::StatusOr<Store::Object> {
    absl::StatusOr<T> object = parse(json);
    if (!object.ok()) return object.status();
    return Store::Object(std::make_shared<T>(*std::move(object)));
  };
  return {{.json = std::move(decode)}};
}

// Keeps the object whole, but for its managedFields.
Codec<Json> AsJson();

// The untyped engines of ListAll and Informer.
absl::StatusOr<std::vector<Store::Object>> ListObjects(Client& client, const Query& query,
                                                       const Decoder& decoder);
void ListAndWatch(Client& client, const Query& query, const Decoder& decoder, Store& store,
                  const std::stop_token& stop);

// An uncached, consistent list, page by page. It fails if any object cannot be read.
template <typename T>
absl::StatusOr<std::vector<std::shared_ptr<const T>>> ListAll(Client& client, const Query& query,
                                                              const Codec<T>& codec) {
  const auto objects = ListObjects(client, query, codec.decoder);
  if (!objects.ok()) return objects.status();
  std::vector<std::shared_ptr<const T>> typed;
  for (const Store::Object& object : *objects) {
    typed.push_back(std::static_pointer_cast<const T>(object));
  }
  return typed;
}

// The object in a reply that was asked for in kProtobuf, or the reply's failure.
template <typename T>
absl::StatusOr<T> Decode(const Response& response) {
  if (!response.ok()) return response.status();
  T object;
  if (absl::Status status = DecodeObject(response.body, object); !status.ok()) return status;
  return object;
}

// A Cache that follows the server, on a thread of its own, from construction to destruction.
// Every failure is retried, a missing CRD included (health() is then NotFound), and the cache keeps
// what it had. An object that cannot be read is logged and keeps its earlier version.
template <typename T>
class Informer : public Cache<T> {
 public:
  Informer(Client& client, Query query, Codec<T> codec)
      : thread_([this, &client, query = std::move(query),
                 codec = std::move(codec)](const std::stop_token& stop) {
          ListAndWatch(client, query, codec.decoder, *this, stop);
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace spillway::kube
