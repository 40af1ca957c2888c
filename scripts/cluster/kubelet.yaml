kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
containerRuntimeEndpoint: unix://@DIR@/containerd.sock
podLogsDir: "@DIR@/logs"
resolvConf: ""
# Only this cluster's network namespace can reach it.
authorization: { mode: AlwaysAllow }
authentication: { webhook: { enabled: false }, anonymous: { enabled: true } }
# It leaves the machine's cgroups, swap and disk as they are.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
oomScoreAdj: 0
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 100Mi }
# Without cgroups for pods, this feature can crash the kubelet when one is deleted.
featureGates: { InPlacePodVerticalScaling: false }
