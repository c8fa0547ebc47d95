# A team's own program with payload capture off, and the Secrets of a Camel adapter that it replaces.
image:
  repository: example/orders
  tag: "1.4.2"
integration:
  name: order-pipeline
kafka:
  bootstrapServers: [kafka-1:9093, kafka-2:9093]
  securityProtocol: SASL_SSL
  jaasConfig: {secret: orders-kafka, key: sasl.jaas.config}
  ca: {secret: kafka-ca, key: ca.crt}
postgres:
  connectionString: {secret: orders-db, key: uri}
payloadCapture:
  mode: metadata-only
admin:
  token: {secret: orders-admin, key: token}
  tokens: {secret: operators, key: tokens}
extraEnv:
  - {name: ERP_URL, value: "https://erp.example"}
  - {name: ERP_MAX_BYTES, value: 1048576}
