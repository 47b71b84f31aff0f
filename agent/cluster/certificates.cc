#include "agent/cluster/certificates.h"

#include <absl/strings/str_cat.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <map>
#include <memory>
#include <vector>

#include "sdk/status_macros.h"

namespace spillway::cluster {
namespace {

template <auto kFree>
struct Deleter {
  void operator()(auto* pointer) const { kFree(pointer); }
};
using Bio = std::unique_ptr<BIO, Deleter<BIO_free>>;
using Key = std::unique_ptr<EVP_PKEY, Deleter<EVP_PKEY_free>>;
using Certificate = std::unique_ptr<X509, Deleter<X509_free>>;

// The API server's clock may be behind ours.
constexpr absl::Duration kBackdate = absl::Hours(1);

Bio Reader(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

// Without this OpenSSL would ask the terminal for the password of an encrypted key.
int NoPassword(char*, int, int, void*) { return -1; }

std::vector<Certificate> ReadCertificates(const std::string& pem) {
  const Bio bio = Reader(pem);
  std::vector<Certificate> all;
  while (X509* one = PEM_read_bio_X509(bio.get(), nullptr, NoPassword, nullptr))
    all.emplace_back(one);
  ERR_clear_error();
  return all;
}

std::string Drain(const Bio& bio) {
  char* data = nullptr;
  const auto size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<size_t>(size)};
}

std::string ToPem(const Certificate& certificate) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(bio.get(), certificate.get());
  return Drain(bio);
}

std::string ToPem(const Key& key) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_PrivateKey(bio.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return Drain(bio);
}

absl::Time EndOf(const Certificate& certificate) {
  tm end = {};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &end);
  return absl::FromTM(end, absl::UTCTimeZone());
}

struct Signed {
  Certificate certificate;
  Key key;
};

// Self-signed if `issuer` is null.
absl::StatusOr<Signed> Sign(const std::string& name, const std::map<int, std::string>& extensions,
                            const Signed* issuer, absl::Time now) {
  Signed made = {Certificate(X509_new()), Key(EVP_EC_gen("P-256"))};
  if (!issuer) issuer = &made;
  X509* x509 = made.certificate.get();
  const std::unique_ptr<BIGNUM, Deleter<BN_free>> serial(BN_new());
  bool ok =
      made.key && X509_set_version(x509, X509_VERSION_3) &&
      BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(x509)) &&
      ASN1_TIME_set(X509_getm_notBefore(x509), absl::ToTimeT(now - kBackdate)) &&
      ASN1_TIME_set(X509_getm_notAfter(x509), absl::ToTimeT(now + kCertificateLife)) &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) &&
      X509_set_issuer_name(x509, X509_get_subject_name(issuer->certificate.get())) &&
      X509_set_pubkey(x509, made.key.get());
  X509V3_CTX context = {};
  X509V3_set_ctx(&context, issuer->certificate.get(), x509, nullptr, nullptr, 0);
  for (const auto& [nid, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, Deleter<X509_EXTENSION_free>> extension(
        X509V3_EXT_conf_nid(nullptr, &context, nid, value.c_str()));
    ok = ok && extension && X509_add_ext(x509, extension.get(), -1);
  }
  if (ok && X509_sign(x509, issuer->key.get(), EVP_sha256()) > 0) return made;
  return absl::InternalError("OpenSSL could not issue a certificate for " + name);
}

// Adds the new CA to `bundle`.
absl::StatusOr<KeyPair> Issue(const std::string& host, std::string& bundle, absl::Time now) {
  // The wildcard is for the slots' Services. Nothing but our own webhooks trusts this CA.
  const std::string names = "DNS:" + host + ",DNS:*." + host.substr(host.find('.') + 1);
  SPILLWAY_ASSIGN_OR_RETURN(const Signed ca,
                            Sign(absl::StrCat("spillway-ca@", absl::ToUnixSeconds(now)),
                                 {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                  {NID_key_usage, "critical,keyCertSign"},
                                  {NID_subject_key_identifier, "hash"}},
                                 nullptr, now));
  SPILLWAY_ASSIGN_OR_RETURN(const Signed leaf, Sign("spillway-webhook",
                                                    {{NID_basic_constraints, "critical,CA:FALSE"},
                                                     {NID_key_usage, "critical,digitalSignature"},
                                                     {NID_ext_key_usage, "serverAuth"},
                                                     {NID_authority_key_identifier, "keyid"},
                                                     {NID_subject_alt_name, names}},
                                                    &ca, now));
  bundle += ToPem(ca.certificate);
  return KeyPair{ToPem(leaf.certificate), ToPem(leaf.key)};
}

std::string WithoutExpired(const std::string& bundle, absl::Time now) {
  std::string kept;
  for (const Certificate& ca : ReadCertificates(bundle)) {
    if (now < EndOf(ca)) kept += ToPem(ca);
  }
  return kept;
}

}  // namespace

absl::StatusOr<absl::Time> Verify(const KeyPair& pair, const std::string& bundle,
                                  const std::string& host, absl::Time now) {
  const std::vector<Certificate> chain = ReadCertificates(pair.certificate);
  const Key key(PEM_read_bio_PrivateKey(Reader(pair.key).get(), nullptr, NoPassword, nullptr));
  if (chain.empty() || !key || !X509_check_private_key(chain[0].get(), key.get())) {
    ERR_clear_error();
    return absl::InvalidArgumentError("there is no certificate with its key");
  }
  const std::unique_ptr<X509_STORE, Deleter<X509_STORE_free>> roots(X509_STORE_new());
  for (const Certificate& ca : ReadCertificates(bundle)) X509_STORE_add_cert(roots.get(), ca.get());
  const std::unique_ptr<X509_STORE_CTX, Deleter<X509_STORE_CTX_free>> check(X509_STORE_CTX_new());
  X509_STORE_CTX_init(check.get(), roots.get(), chain[0].get(), nullptr);
  X509_STORE_CTX_set_time(check.get(), 0, absl::ToTimeT(now));
  X509_VERIFY_PARAM_set1_host(X509_STORE_CTX_get0_param(check.get()), host.data(), host.size());
  if (X509_verify_cert(check.get()) == 1) return EndOf(chain[0]);
  ERR_clear_error();
  return absl::InvalidArgumentError(
      X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
}

absl::StatusOr<Certificates> Advance(Certificates stored, const std::string& host, bool published,
                                     absl::Time now) {
  const absl::StatusOr<absl::Time> end = Verify(stored.serving, stored.bundle, host, now);
  if (!end.ok()) {
    Certificates fresh;
    SPILLWAY_ASSIGN_OR_RETURN(fresh.serving, Issue(host, fresh.bundle, now));
    return fresh;
  }
  stored.bundle = WithoutExpired(stored.bundle, now);
  if (!Verify(stored.next, stored.bundle, host, now).ok()) {
    Certificates steady = {stored.bundle, stored.serving};
    if (now >= *end - kCertificateLife / 3) {
      SPILLWAY_ASSIGN_OR_RETURN(steady.next, Issue(host, steady.bundle, now));
    }
    return steady;
  }
  if (!published) {
    stored.next_trusted_at = absl::InfiniteFuture();
  } else if (now >= stored.next_trusted_at + kTrustDelay) {
    return Certificates{stored.bundle, stored.next};
  } else if (stored.next_trusted_at == absl::InfiniteFuture()) {
    stored.next_trusted_at = now;
  }
  return stored;
}

}  // namespace spillway::cluster
