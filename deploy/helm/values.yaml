image:
  # Where you pushed the image built from deploy/Dockerfile.
  repository: repasse
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Entries of Secrets that already exist. The chart creates none.
secrets:
  databaseUrl: {name: repasse, key: database-url}
  adminKey: {name: repasse, key: admin-key}
  serviceToken: {name: repasse, key: service-token}
  secretKey: {name: repasse, key: secret-key}
  # Read only if the console is on.
  consoleSecret: {name: repasse, key: console-secret}

# Model providers, by the name that stands before the slash in an agent's `model`. Only the executor gets the keys.
providers: {}
#  anthropic:
#    apiKey: {name: repasse, key: anthropic-api-key}
#  local:
#    api: chat                # chat, responses or anthropic
#    baseUrl: http://vllm.models.svc:8000/v1
#    workspaces: [serafim]    # default: all

# Prices in US dollars, in place of the listed ones: for a million tokens, or a minute of audio. Each is a profile, by name.
prices: {}
#  qwen: {models: ["local/qwen*"], input: 0.2, output: 0.6}    # also cacheRead, cacheWrite and minute

# Stdio MCP servers, by name. The program must be in the image.
mcpCommands: {}
#  calendar: {command: calendar-mcp --read-only, workspaces: [serafim]}

# Private hosts that workspaces' tools, connections and webhooks may call.
allowedToolHosts: []

# The bucket that holds voice notes, photos and documents. With none, the database does. Only the router reaches it.
media:
  # s3://BUCKET/PREFIX
  url: ""
  region: ""
  # For a server other than AWS, such as http://seaweedfs.storage.svc:8333.
  endpoint: ""
  # Entries of a Secret. Without them, the router's `serviceAccountName` must give it a role.
  # accessKeyId: {name: repasse, key: s3-access-key-id}
  # secretAccessKey: {name: repasse, key: s3-secret-access-key}

# Further environment variables for every pod, as in a container's `env`.
env: []

ports:
  grpc: 50051
  health: 50052
  metrics: 9464
  console: 8080
  channels: 8081
  http: 8082

tls:
  # A Secret with tls.crt, tls.key and ca.crt. It turns on TLS for every gRPC port.
  secretName: ""
  # Also requires of every caller a certificate from that CA.
  mutual: false
  # The name that callers look for in the certificate. Default: each Service's own, NAME.NAMESPACE.svc.
  serverName: ""

log:
  format: json
  level: info

tracing:
  # An OTLP collector's gRPC address, such as http://collector.monitoring.svc:4317.
  endpoint: ""

shutdown:
  # After SIGTERM a pod works on as usual for this long, while it leaves DNS and load balancers.
  delaySeconds: 5
  # Then turns in flight get this long to finish. Those that do not are released to another replica.
  seconds: 20

# What every pod gets. Each service below, the console and the migration may override any of it.
defaults:
  # Used while autoscaling is off.
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 6, targetCpuPercent: 70}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  # A process uses one core at most, so scale by replicas. A CPU limit would only add throttling.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 512Mi}
  env: []
  serviceAccountName: ""
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# The memory limits leave room for the workers that read documents and media, and build indexes.
# `databaseConnections` is for each pod. A rolling restart at full scale then needs up to 97, which is what PostgreSQL's
# default `max_connections` leaves. Reports and imports may hold 5 of the CRM's, and campaigns 2 of the router's.
config:
  databaseConnections: 3
  resources:
    limits: {memory: 2Gi}
crm:
  databaseConnections: 7
router:
  databaseConnections: 5
  autoscaling: {enabled: true}
  resources:
    requests: {cpu: 500m}
    limits: {memory: 3Gi}
executor:
  autoscaling: {enabled: true}
  resources:
    requests: {cpu: 500m, memory: 384Mi}
    limits: {memory: 3Gi}

# Takes the webhooks of WhatsApp, Evolution and Chatwoot, and sends the replies.
channels:
  enabled: false
  databaseConnections: 3

# Serves the public RPCs as JSON over HTTP.
http:
  enabled: false
  resources:
    limits: {memory: 1Gi}

console:
  enabled: false

# A Job before each install and upgrade. If the tables must change, it stops every service and migrates them.
# It runs as a service account of its own, or as `serviceAccountName`, and may delete this release's Deployments meanwhile.
migration:
  enabled: true

networkPolicy:
  enabled: true
  # Who may call config, crm, the router, channels, http and the console, as NetworkPolicy peers.
  # Default: this namespace's pods. Add your gateway's namespace here. Only the router may ever call the executor.
  clients:
    - podSelector: {}
  # Who may scrape metrics. Default: pods of any namespace.
  monitoring:
    - namespaceSelector: {}

monitoring:
  # The first two need the Prometheus Operator. `labels` are those by which it, or Grafana's sidecar, finds them.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  alerts: {enabled: false, labels: {}}
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

# Gateway API routes: one address for the three public services, and one each for webhooks, HTTP and the console.
gateway:
  enabled: false
  parentRefs: []
  hostnames: []
  # Each HTTP route exists only with names of its own, since a gateway may refuse one that shares the GRPCRoute's.
  channelsHostnames: []
  httpHostnames: []
  # The first is also where alerts link to.
  consoleHostnames: []
