# A handler in another language, a database proxy, a cloud identity, and scaling on CPU.
target:
  url: http://127.0.0.1:9000/orders
kafka:
  bootstrapServers: kafka:9092
postgres:
  jdbcUrl: jdbc:postgresql://127.0.0.1:5432/store
  username: orders
  password: {secret: orders-db, key: password}
initContainers:
  - {name: fetch-rules, image: "example/rules:1", volumeMounts: [{name: rules, mountPath: /rules}]}
sidecars:
  - name: database-proxy
    image: example/database-proxy:2
    pods: [integration, console, migrate, test]
    startupProbe: {httpGet: {path: /startup, port: 9090}}
  - name: handler
    image: example/orders-handler:1.4.2
    volumeMounts: [{name: rules, mountPath: /rules, readOnly: true}]
    startupProbe: {tcpSocket: {port: 9000}}
extraVolumes:
  - {name: rules, emptyDir: {}}
serviceAccount:
  annotations: {iam.gke.io/gcp-service-account: orders@example.iam.gserviceaccount.com}
autoscaling:
  kind: hpa
resources:
  requests: {cpu: 500m}
