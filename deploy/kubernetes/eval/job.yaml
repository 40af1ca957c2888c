# Before you resume this Job, supply:
#   an image with paddock on its PATH and the tasks in /tasks;
#   the secret "paddock", with the DELEGATE_ variables, and as DOCKER_HOST the engine that builds and pushes the images;
#   the secret "docker", with that engine's ca.pem, cert.pem and key.pem, and the registry's login as config.json;
#   the claim "results".
apiVersion: batch/v1
kind: Job
metadata:
  name: evaluation
spec:
  suspend: true
  backoffLimit: 2
  podFailurePolicy:
    rules:
      # A missed gate or bad usage is final. After anything else, the run is resumed.
      - { action: FailJob, onExitCodes: { operator: In, values: [1, 2] } }
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: paddock
      securityContext: { runAsUser: 1000, fsGroup: 1000, runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: paddock
          image: registry.example.com/team/evaluation
          command: [paddock, eval, /tasks, --parallel=64, --out-dir=/results, --resume]
          envFrom:
            - secretRef: { name: paddock }
          env:
            - { name: HOME, value: /tmp }
            - { name: PADDOCK_CONFIG_DIR, value: /config }
            - { name: DOCKER_CONFIG, value: /docker }
            - { name: DOCKER_CERT_PATH, value: /docker }
            - { name: DOCKER_TLS_VERIFY, value: "1" }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: config, mountPath: /config }
            - { name: docker, mountPath: /docker }
            - { name: results, mountPath: /results }
      volumes:
        - { name: config, configMap: { name: paddock } }
        - { name: docker, secret: { secretName: docker, optional: true } }
        - { name: results, persistentVolumeClaim: { claimName: results } }
