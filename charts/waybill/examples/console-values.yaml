# A release with only the console, for every integration in one database.
console:
  enabled: true
  only: true
  oidcClientId: waybill-console
  oidcClientSecret: {secret: console, key: client-secret}
  oidcScopes: [profile, email, groups]
  ingress: {enabled: true, host: waybill.example, tlsSecret: waybill-tls}
oidc:
  issuer: https://login.example
  audience: waybill
  roles: ["groups=oncall operator:* payloads:*", "groups=support reader:*"]
kafka:
  bootstrapServers: kafka:9092
postgres:
  jdbcUrl: jdbc:postgresql://db:5432/store
  username: console
  password: {secret: console, key: db-password}
  maxPoolSize: 10
