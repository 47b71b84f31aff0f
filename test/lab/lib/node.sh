# shellcheck shell=bash
# Configuring and starting a node's daemons. Sourced by lab.sh.

write_runtime_config() {
  local n=$1 dir=$LAB_STATE/node$1
  mkdir -p "$dir/cni"
  cat >"$dir/containerd.toml" <<TOML
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "lab.local/pause:1"
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "$CNI_DIR"
  conf_dir = "$dir/cni"
TOML
  cat >"$dir/cni/10-lab.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.244.$n.0/24"}]]}}]}
JSON
  cat >"$dir/kube-proxy.yaml" <<YAML
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: $PKI/proxy.conf}
mode: iptables
clusterCIDR: 10.244.0.0/16
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
YAML
}

write_kubelet_config() {
  local n=$1 total_kib
  total_kib=$(awk '/^MemTotal/ {print $2}' /proc/meminfo)
  cat >"$LAB_STATE/node$n/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $PKI/ca.crt}}
tlsCertFile: $PKI/node$n.crt
tlsPrivateKeyFile: $PKI/node$n.key
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
imageGCHighThresholdPercent: 100
systemReserved: {memory: $((total_kib - LAB_PODS_MIB * 1024))Ki}
evictionHard: {memory.available: $LAB_EVICTION_HARD}
evictionPressureTransitionPeriod: 1s
kernelMemcgNotification: $LAB_MEMCG_NOTIFY
$LAB_KUBELET_EXTRA
YAML
}

start_namespaces() {
  local n=$1 dir=$LAB_STATE/node$1
  mkdir -p "$dir/log"
  delegated "$n" "$SELF" _unshare "$n" </dev/null >"$dir/log/init.log" 2>&1 ||
    die "cannot start node$n: $(<"$dir/log/init.log")"
  wait_for 10 "node$n's namespaces" node_pid "$n"
  vacate_node_cgroups "$n"
}

# node1 holds the bridge that joins the nodes. Nothing links it to the host.
start_network() {
  local n=$1
  if ((n == 1)); then
    in_node 1 ip -batch - <<IP
link add lab0 type bridge
address add $NET.1/24 dev lab0
link set lab0 up
route add default dev lab0
IP
    return
  fi
  ip link add "veth-node$n" netns "$(node_pid 1)" type veth peer name eth0 netns "$(node_pid "$n")"
  in_node 1 ip -batch - <<IP
link set veth-node$n master lab0 up
route add 10.244.$n.0/24 via $NET.$n
IP
  in_node "$n" ip -batch - <<IP
address add $NET.$n/24 dev eth0
link set eth0 up
route add default via $NET.1
IP
}

start_control_plane() {
  local extra api_extra
  read -ra api_extra <<<"$LAB_APISERVER_EXTRA"
  read -ra extra <<<"$LAB_CONTROLLER_EXTRA"
  daemon 1 "$LAB_ETCD" --data-dir /var/lib/etcd --unsafe-no-fsync \
    --listen-peer-urls http://127.0.0.1:2380 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
  daemon 1 kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NET.1" \
    --service-cluster-ip-range 10.96.0.0/16 --allow-privileged \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction \
    --client-ca-file "$PKI/ca.crt" \
    --tls-cert-file "$PKI/apiserver.crt" --tls-private-key-file "$PKI/apiserver.key" \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$PKI/sa.key" --service-account-signing-key-file "$PKI/sa.key" \
    --kubelet-client-certificate "$PKI/admin.crt" --kubelet-client-key "$PKI/admin.key" \
    --kubelet-certificate-authority "$PKI/ca.crt" --kubelet-preferred-address-types InternalIP \
    "${api_extra[@]}"
  wait_for 90 "the API server" in_node 1 kubectl get --raw /readyz
  daemon 1 kube-controller-manager --kubeconfig "$PKI/controller-manager.conf" \
    --leader-elect=false --secure-port 0 --use-service-account-credentials \
    --root-ca-file "$PKI/ca.crt" --service-account-private-key-file "$PKI/sa.key" \
    --flex-volume-plugin-dir /var/lib/kubelet/volume-plugins "${extra[@]}"
  daemon 1 kube-scheduler --kubeconfig "$PKI/scheduler.conf" --leader-elect=false --secure-port 0
}

start_kubelet() {
  write_kubelet_config "$1"
  daemon "$1" kubelet --config "$LAB_STATE/node$1/kubelet.yaml" --kubeconfig "$PKI/node$1.conf" \
    --node-ip "$NET.$1" --v 2
  wait_for 60 "node$1's kubelet" in_node "$1" curl -sf http://127.0.0.1:10248/healthz
}

node_schedulable() {
  in_node 1 kubectl get node "node$1" -o json | jq -e \
    '(.spec.taints | not) and any(.status.conditions[]; .type == "Ready" and .status == "True")'
}

start_node() {
  local n=$1 dir=$LAB_STATE/node$1 archive
  start_namespaces "$n"
  start_network "$n"
  new_user "node$n" "/O=system:nodes/CN=system:node:node$n" "IP:$NET.$n,DNS:node$n"
  write_runtime_config "$n"
  daemon "$n" containerd --config "$dir/containerd.toml"
  if ((n == 1)); then start_control_plane; fi
  wait_for 30 "containerd" in_node "$n" ctr version
  for archive in "$LAB_STATE"/images/*.tar; do import_image "$n" "$archive"; done
  start_kubelet "$n"
  daemon "$n" kube-proxy --config "$dir/kube-proxy.yaml"
  wait_for 60 "node$n to be ready" node_schedulable "$n"
}
