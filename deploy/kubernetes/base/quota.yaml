# Room for about 100 sandboxes of the default size. Paddock waits while the quota is used up.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: paddock
spec:
  hard:
    pods: "110"
    requests.cpu: "55"
    requests.memory: 55Gi
