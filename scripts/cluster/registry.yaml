version: 0.1
log: { level: warn, accesslog: { disabled: true } }
http: { addr: "@REGISTRY@" }
storage: { filesystem: { rootdirectory: "@DIR@/registry" } }
