# shellcheck shell=bash
# The lab's certificates and kubeconfigs. Sourced by lab.sh.

new_key() { openssl ecparam -name prime256v1 -genkey -noout -out "$PKI/$1.key"; }

# new_cert NAME SUBJECT [SAN]
new_cert() {
  new_key "$1"
  openssl req -x509 -days 365 -key "$PKI/$1.key" -out "$PKI/$1.crt" -subj "$2" \
    -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -addext basicConstraints=CA:FALSE \
    -addext extendedKeyUsage=serverAuth,clientAuth ${3:+-addext "subjectAltName=$3"}
}

# new_user NAME SUBJECT [SAN]: a certificate and its kubeconfig.
new_user() {
  new_cert "$@"
  cat >"$PKI/$1.conf" <<YAML
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: $1}}]
clusters: [{name: lab, cluster: {server: "$API", certificate-authority: ca.crt}}]
users: [{name: $1, user: {client-certificate: $1.crt, client-key: $1.key}}]
YAML
}

make_pki() {
  mkdir -m 700 "$PKI"
  new_key ca
  new_key sa
  openssl req -x509 -days 365 -key "$PKI/ca.key" -out "$PKI/ca.crt" -subj /CN=lab-ca
  new_cert apiserver /CN=kube-apiserver \
    "IP:$NET.1,IP:10.96.0.1,IP:127.0.0.1,DNS:kubernetes,DNS:kubernetes.default.svc"
  new_user admin /O=system:masters/CN=admin
  new_user controller-manager /CN=system:kube-controller-manager
  new_user scheduler /CN=system:kube-scheduler
  new_user proxy /CN=system:kube-proxy
}
